---
# CONTRIBUTING.md says what this publishes, and which variables and secret it needs.
name: Release

"on":
  push:
    tags: ["v*"]

permissions:
  contents: read

env:
  REGISTRY: ${{ vars.REGISTRY }}
  REGISTRY_USER: ${{ vars.REGISTRY_USER }}

jobs:
  check:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - name: Check the registry's settings
        env:
          HAS_TOKEN: ${{ secrets.REGISTRY_TOKEN != '' }}
        run: |
          if [ -z "$REGISTRY" ] || [ -z "$REGISTRY_USER" ] || [ "$HAS_TOKEN" != true ]; then
            echo "::error::Set the variables REGISTRY and REGISTRY_USER, and the secret REGISTRY_TOKEN."
            exit 1
          fi
      - name: Check that the tag is the version
        run: |
          for place in galaxy.yml:version deploy/chart/Chart.yaml:version deploy/chart/Chart.yaml:appVersion; do
            if ! grep --quiet --line-regexp --fixed-strings "${place#*:}: ${GITHUB_REF_NAME#v}" "${place%:*}"; then
              echo "::error::Set ${place#*:} in ${place%:*} to ${GITHUB_REF_NAME#v}, and tag again."
              exit 1
            fi
          done

  test:
    needs: check
    uses: ./.github/workflows/ci.yml

  publish:
    needs: test
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    permissions:
      contents: write
      id-token: write # These two sign the provenance.
      attestations: write
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - uses: azure/setup-helm@v4
      - uses: docker/setup-qemu-action@v3
      - uses: docker/setup-buildx-action@v3
      - name: Build the wheel, the collection, and a chart that names the image
        run: |
          yq --inplace '.image.repository = strenv(REGISTRY) + "/opnsense-lb"' deploy/chart/values.yaml
          make dist
      - name: Log in to the registry
        env:
          REGISTRY_TOKEN: ${{ secrets.REGISTRY_TOKEN }}
        run: |
          docker login "${REGISTRY%%/*}" --username "$REGISTRY_USER" --password-stdin <<<"$REGISTRY_TOKEN"
          helm registry login "${REGISTRY%%/*}" --username "$REGISTRY_USER" --password-stdin <<<"$REGISTRY_TOKEN"
      - name: Publish the image
        shell: bash # With this, a failure anywhere in a pipe fails the step.
        run: >-
          git archive HEAD | docker buildx build --file deploy/Containerfile --platform linux/amd64,linux/arm64
          --sbom=true --provenance=mode=max
          --label "org.opencontainers.image.source=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY"
          --tag "$REGISTRY/opnsense-lb:${GITHUB_REF_NAME#v}" --metadata-file "$RUNNER_TEMP/image.json" --push -
      - name: Take the SBOM of each platform from the image
        run: |
          image="$REGISTRY/opnsense-lb:${GITHUB_REF_NAME#v}"
          for arch in amd64 arm64; do
            docker buildx imagetools inspect "$image" --format "{{ json (index .SBOM \"linux/$arch\").SPDX }}" \
              >"dist/image-$arch.spdx.json"
          done
      - name: Sign the provenance of the packages
        id: provenance
        uses: actions/attest-build-provenance@v3
        with:
          subject-path: dist/*
      - name: Publish the chart
        run: helm push "dist/opnsense-lb-${GITHUB_REF_NAME#v}.tgz" "oci://$REGISTRY/charts"
      - name: Publish the packages as a GitHub release
        env:
          GH_TOKEN: ${{ github.token }}
          PROVENANCE: ${{ steps.provenance.outputs.bundle-path }}
        run: |
          cp "$PROVENANCE" dist/provenance.sigstore.json
          digest=$(jq --raw-output '."containerimage.digest"' "$RUNNER_TEMP/image.json")
          gh release create "$GITHUB_REF_NAME" dist/* --verify-tag \
            --notes "The image is $REGISTRY/opnsense-lb:${GITHUB_REF_NAME#v}@$digest. CHANGELOG.md lists the changes."
