# It needs the variable REGISTRY and the secrets REGISTRY_USER and REGISTRY_PASSWORD. See docs/releasing.md.
name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  test:
    uses: ./.github/workflows/ci.yml

  program:
    strategy:
      matrix:
        include:
          - {platform: darwin-arm64, runner: macos-15, target: aarch64-apple-darwin, file: berth}
          - {platform: darwin-amd64, runner: macos-15, target: x86_64-apple-darwin, file: berth}
          - {platform: windows-amd64, runner: windows-2022, target: x86_64-pc-windows-msvc, file: berth.exe}
    runs-on: ${{ matrix.runner }}
    env:
      TARGET: ${{ matrix.target }}
      # The Windows runner has no NASM.
      AWS_LC_SYS_PREBUILT_NASM: "1"
    steps:
      - uses: actions/checkout@v4
      - run: rustup toolchain install 1.95 --profile minimal --target "$TARGET" --no-self-update
      - run: cargo +1.95 build --locked --release --bin berth --target "$TARGET"
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.platform }}
          path: target/${{ matrix.target }}/release/${{ matrix.file }}
          if-no-files-found: error

  publish:
    needs: [test, program]
    runs-on: ubuntu-24.04
    container:
      # Debian's glibc, as in the Dockerfile and the tests.
      image: rust:1.95-bookworm
      options: --privileged
    permissions:
      contents: write
      # cosign signs with the workflow's identity.
      id-token: write
    env:
      REGISTRY: ${{ vars.REGISTRY }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with:
          path: target/programs
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - name: Install the tools
        run: |
          apt-get update -qq
          apt-get install -y -qq --no-install-recommends buildah skopeo gh gcc-aarch64-linux-gnu libc6-dev-arm64-cross
          rustup target add aarch64-unknown-linux-gnu
          scripts/provide "helm and cosign" publish kubernetes-helm=4.2.0 cosign >>"$GITHUB_PATH"
      - name: Build
        run: |
          grep -qxF "version = \"${GITHUB_REF_NAME#v}\"" Cargo.toml || { echo "the tag is not the version in Cargo.toml" && exit 1; }
          scripts/release "$REGISTRY" "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY/releases/download/$GITHUB_REF_NAME" target/programs
      - name: Push and sign
        working-directory: target/dist
        env:
          REGISTRY_USER: ${{ secrets.REGISTRY_USER }}
          REGISTRY_PASSWORD: ${{ secrets.REGISTRY_PASSWORD }}
        run: |
          version=${GITHUB_REF_NAME#v}
          # skopeo and Helm read the login that cosign stores.
          cosign login "${REGISTRY%%/*}" --username "$REGISTRY_USER" --password-stdin <<<"$REGISTRY_PASSWORD"
          skopeo copy --all "oci-archive:berth-$version-image.tar" "docker://$REGISTRY/berth:$version"
          helm push "berth-$version.tgz" "oci://$REGISTRY/charts"
          for name in berth charts/berth; do
            digest=$(skopeo inspect --raw "docker://$REGISTRY/$name:$version" | sha256sum | cut -d ' ' -f 1)
            cosign sign --yes "$REGISTRY/$name@sha256:$digest"
          done
          cosign sign-blob --yes --bundle SHA256SUMS.sigstore.json SHA256SUMS
      - name: Publish the archives
        env:
          GH_TOKEN: ${{ github.token }}
        run: gh release create "$GITHUB_REF_NAME" --repo "$GITHUB_REPOSITORY" --verify-tag --notes-file CHANGELOG.md target/dist/*
