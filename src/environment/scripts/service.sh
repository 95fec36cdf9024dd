#!/bin/sh -eu
# Runs inside the sandbox, as `familiard-service SERVER PORT`. Each server starts empty, as its container image does.

server=$1
port=$2

start_postgres() {
  user=${POSTGRES_USER:-postgres}
  database=${POSTGRES_DB:-$user}
  method=trust
  [ -z "${POSTGRES_PASSWORD:-}" ] || method=${POSTGRES_HOST_AUTH_METHOD:-md5}
  printf '%s\n' "${POSTGRES_PASSWORD:-postgres}" >"$data/password"
  # shellcheck disable=SC2086 # It is a list of options.
  initdb --no-sync --username "$user" --pwfile "$data/password" --auth-local trust --auth-host "$method" \
    --encoding UTF8 ${POSTGRES_INITDB_ARGS:-} "$data/db"
  [ "$database" = postgres ] ||
    printf 'CREATE DATABASE "%s"\n' "$(printf %s "$database" | sed 's/"/""/g')" | postgres --single -D "$data/db" postgres
  exec postgres -D "$data/db" -p "$port" -k /tmp -c fsync=off
}

# As a string literal.
sql() {
  printf "'%s'" "$(printf %s "$1" | sed "s/['\\]/&&/g")"
}

start_mysql() {
  root_password=$(sql "${MYSQL_ROOT_PASSWORD:-${MARIADB_ROOT_PASSWORD:-}}")
  # shellcheck disable=SC2016 # These backticks are SQL's.
  database=$(printf %s "${MYSQL_DATABASE:-${MARIADB_DATABASE:-}}" | sed 's/`/``/g')
  user=${MYSQL_USER:-${MARIADB_USER:-root}}
  {
    echo "ALTER USER root@localhost IDENTIFIED BY $root_password;"
    [ -z "$database" ] || echo "CREATE DATABASE \`$database\`;"
    [ "$user" = root ] || echo "CREATE USER $(sql "$user") IDENTIFIED BY $(sql "${MYSQL_PASSWORD:-${MARIADB_PASSWORD:-}}");"
    [ "$user" = root ] || [ -z "$database" ] || echo "GRANT ALL ON \`$database\`.* TO $(sql "$user");"
  } >"$data/init.sql"
  mysqld --no-defaults --initialize-insecure --datadir "$data/db"
  exec mysqld --no-defaults --datadir "$data/db" --port "$port" --bind-address 127.0.0.1 --socket "$data/socket" \
    --init-file "$data/init.sql" --skip-mysqlx --skip-log-bin --secure-file-priv NULL
}

start_redis() {
  exec redis-server --port "$port" --bind 127.0.0.1 --dir "$data" --save "" --requirepass "${REDIS_PASSWORD:-}"
}

start_mongodb() {
  set -- --dbpath "$data" --nounixsocket --port "$port"
  [ -n "${MONGO_INITDB_ROOT_USERNAME:-}" ] || exec mongod "$@"
  # Only on a socket at first, so that it does not look ready.
  mongod "$@" --bind_ip "$data/socket.sock" &
  python3 - "$data/socket.sock" <<'PYTHON'
import os, sys, urllib.parse, pymongo
client = pymongo.MongoClient("mongodb://" + urllib.parse.quote_plus(sys.argv[1]))
name, password = (os.environ.get("MONGO_INITDB_ROOT_" + each) for each in ("USERNAME", "PASSWORD"))
client.admin.command("createUser", name, pwd=password, roles=["root"])
PYTHON
  kill $!
  wait $!
  exec mongod "$@" --auth
}

case $server in
  postgres_is_ready) exec pg_isready --host 127.0.0.1 --port "$port" ;;
  is_listening) exec node -e "net.connect($port, '127.0.0.1', process.exit).on('error', () => process.exit(1))" ;;
esac
data=$(mktemp -d)
"start_$server"
