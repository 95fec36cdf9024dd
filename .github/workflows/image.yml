# A tag such as v1.2.3 publishes the image as 1.2.3 and 1.2.3-chromium, under this repository's name. The variable REGISTRY
# names the host. GitHub's own takes the workflow's token, and any other the secret REGISTRY_TOKEN.
name: Image

on:
  push:
    tags: ["v[0-9]+.[0-9]+.[0-9]+*"]

permissions:
  contents: read

jobs:
  ci:
    uses: ./.github/workflows/ci.yml

  publish:
    needs: ci
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    permissions:
      contents: read
      packages: write
    strategy:
      matrix:
        chromium: [false, true]
    env:
      CHROMIUM: ${{ matrix.chromium }}
      SUFFIX: ${{ matrix.chromium && '-chromium' || '' }}
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - name: Build
        run: docker build --build-arg CHROMIUM --label "org.opencontainers.image.source=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY" --tag familiard .
      - name: Run the demo in it, as a worker is run
        run: |
          sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
          docker run --rm --cap-drop ALL --security-opt no-new-privileges --security-opt seccomp=deploy/helm/seccomp.json \
            --security-opt apparmor=unconfined --security-opt systempaths=unconfined familiard demo | tee demo.log
          grep "the bubblewrap sandbox" demo.log
          grep Verified demo.log
        shell: bash
      - name: Publish
        env:
          REGISTRY: ${{ vars.REGISTRY }}
          USERNAME: ${{ vars.REGISTRY_USERNAME || github.actor }}
          TOKEN: ${{ secrets.REGISTRY_TOKEN || github.token }}
        run: |
          image="${REGISTRY:?Set the variable REGISTRY in the settings for Actions}/${GITHUB_REPOSITORY,,}:${GITHUB_REF_NAME#v}$SUFFIX"
          echo "$TOKEN" | docker login "$REGISTRY" --username "$USERNAME" --password-stdin
          docker tag familiard "$image"
          docker push "$image"
