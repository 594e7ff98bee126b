# For a tag such as v0.2.0: the binaries and the chart as a GitHub release, and the image in the
# repository's container registry. Started by hand, it builds them all and publishes nothing.
name: release
on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  chart:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - name: Check that the tag is the version
        run: |
          version=$(sed -n 's/^version = "\(.*\)"$/\1/p' Cargo.toml)
          [[ $GITHUB_REF_TYPE != tag || $GITHUB_REF_NAME == "v$version" ]]
          echo "VERSION=$version" >> "$GITHUB_ENV"
      - name: Package the chart, with this repository's image as its default
        run: |
          sed -i "s|^  repository: \"\"|  repository: ghcr.io/${GITHUB_REPOSITORY,,}|" deploy/chart/values.yaml
          helm package deploy/chart --version "$VERSION" --app-version "$VERSION" --destination dist
      - uses: actions/upload-artifact@v4
        with: {name: stowage-chart, path: dist/*}

  binaries:
    strategy:
      matrix:
        include:
          # The oldest runners, since a binary needs the glibc that it was built with.
          - {runner: ubuntu-22.04, target: x86_64-unknown-linux-gnu}
          - {runner: ubuntu-22.04-arm, target: aarch64-unknown-linux-gnu}
          - {runner: macos-15, target: aarch64-apple-darwin}
    runs-on: ${{ matrix.runner }}
    env:
      TARGET: ${{ matrix.target }}
    steps:
      - uses: actions/checkout@v4
      - name: Build
        run: |
          rustup default "$(sed -n 's/^rust-version = "\(.*\)"$/\1/p' Cargo.toml)"
          cargo build --release --locked --package stowage-cli --target "$TARGET"
      - name: Try it, and pack it
        run: |
          mkdir dist "stowage-$TARGET"
          cp "target/$TARGET/release/stowage" LICENSE README.md "stowage-$TARGET"
          "stowage-$TARGET/stowage" plan examples/cluster.yaml examples/jobs.yaml
          tar -czf "dist/stowage-$TARGET.tar.gz" "stowage-$TARGET"
      - uses: actions/upload-artifact@v4
        with: {name: "stowage-${{ matrix.target }}", path: dist/*}

  image:
    needs: chart
    strategy:
      matrix:
        include:
          - {runner: ubuntu-24.04, arch: amd64}
          - {runner: ubuntu-24.04-arm, arch: arm64}
    runs-on: ${{ matrix.runner }}
    permissions:
      contents: read
      packages: write
    env:
      ARCH: ${{ matrix.arch }}
    steps:
      - uses: actions/checkout@v4
      - name: Build it, and try it
        run: |
          docker build --tag stowage .
          docker run --rm --volume "$PWD/examples:/examples:ro" stowage rebalance /examples/cluster.yaml
      - name: Push
        if: github.ref_type == 'tag'
        env:
          TOKEN: ${{ github.token }}
        run: |
          image=ghcr.io/${GITHUB_REPOSITORY,,}:${GITHUB_REF_NAME#v}-$ARCH
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<< "$TOKEN"
          docker tag stowage "$image"
          docker push "$image"

  publish:
    if: github.ref_type == 'tag'
    needs: [chart, binaries, image]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
      packages: write
    env:
      GH_TOKEN: ${{ github.token }}
    steps:
      - uses: actions/download-artifact@v4
        with: {pattern: stowage-*, merge-multiple: true}
      - name: Join the images
        run: |
          image=ghcr.io/${GITHUB_REPOSITORY,,}:${GITHUB_REF_NAME#v}
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<< "$GH_TOKEN"
          docker buildx imagetools create --tag "$image" "$image-amd64" "$image-arm64"
      - name: Release
        run: |
          sha256sum stowage-* > SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --repo "$GITHUB_REPOSITORY" --generate-notes stowage-* SHA256SUMS
