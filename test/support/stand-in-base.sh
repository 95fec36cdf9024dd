#!/bin/sh -eu
# Fills a new folder with a stand-in for the Dockerfile's two base images, so that it builds with no container registry:
# a minimal Debian with Node, npm 12, micromamba and the user `node`. It has nothing that the Dockerfile should install.

root=$1

# shellcheck disable=SC2016 # This is apt's own syntax.
mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Origin: Debian' 'Codename: bookworm' | head -1)
mmdebstrap --quiet --variant=apt --aptopt="$(apt-config dump | grep -E '^Acquire::(Check-|https?::Proxy)')" \
  --dpkgopt=force-unsafe-io --dpkgopt='path-exclude=/usr/share/doc/*' --dpkgopt='path-exclude=/usr/share/locale/*' \
  --dpkgopt='path-exclude=/usr/share/man/*'   bookworm "$root" "deb $mirror bookworm main"
micromamba create --yes --quiet --prefix "$root/opt/node" --relocate-prefix /opt/node --channel conda-forge nodejs=26

npm install --global --prefix "$root/opt/node" --force --loglevel=error npm@12
cp -R "$root/opt/node/include/node" "$root/usr/local/include/"
cp "$(command -v micromamba)" "$root/bin/micromamba"
useradd --root "$root" --create-home --uid 1000 node
# With this machine's private CA, if it has one.
cp /etc/ssl/certs/ca-certificates.crt "$root/opt/node/ca.pem"
