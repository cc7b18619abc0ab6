# Save as .github/workflows/netlayer.yml, and commit the lock from `netlayer lock`.
# Secrets: REGISTRY_AUTH (an auth.json), COSIGN_KEY and COSIGN_PASSWORD.
name: netlayer

on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read

# One publish at a time, so that the tag ends on the newest commit.
concurrency: netlayer-${{ github.ref }}

env:
  IMAGE: registry.example.com/edge/factory:stable
  # Another netlayer makes another image, and the devices reboot.
  NETLAYER_VERSION: 1.1.0
  NETLAYER_RELEASES: https://github.com/netlayer/netlayer/releases/download

jobs:
  netlayer:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0

      - name: Install netlayer
        run: |
          cd "$(mktemp -d -p "$RUNNER_TEMP")"
          from=$NETLAYER_RELEASES/v$NETLAYER_VERSION
          archive=netlayer_${NETLAYER_VERSION}_linux_$(dpkg --print-architecture).tar.gz
          curl -fsSL --retry 3 --remote-name-all "$from/$archive" "$from/SHA256SUMS"
          sha256sum --check --ignore-missing SHA256SUMS
          tar -xzf "$archive" netlayer
          echo "$PWD" >>"$GITHUB_PATH"

      - name: Check
        run: netlayer check --format github

      # Ubuntu gives a user no namespaces. Remove this step if all your networks need hardware or a cluster.
      - name: Try the networks
        run: sudo "$(command -v netlayer)" try

      - name: Show what changes
        if: github.event_name == 'pull_request'
        env:
          BASE_COMMIT: ${{ github.event.pull_request.base.sha }}
        run: |
          git worktree add --detach "$RUNNER_TEMP/before" "$BASE_COMMIT"
          if [ -f "$RUNNER_TEMP/before/netlayer.toml" ]; then
            netlayer diff --format markdown "$RUNNER_TEMP/before/netlayer.toml" netlayer.toml >>"$GITHUB_STEP_SUMMARY"
          fi

      # If the image is the same as the one at the tag, the tag stays and no device reboots.
      - name: Publish a signed image
        if: github.event_name == 'push'
        env:
          REGISTRY_AUTH: ${{ secrets.REGISTRY_AUTH }}
          COSIGN_KEY: ${{ secrets.COSIGN_KEY }}
          COSIGN_PASSWORD: ${{ secrets.COSIGN_PASSWORD }}
        run: |
          umask 077
          printenv REGISTRY_AUTH >"$RUNNER_TEMP/auth.json"
          printenv COSIGN_KEY >"$RUNNER_TEMP/cosign.key"
          SOURCE_DATE_EPOCH=$(git log -1 --format=%ct) netlayer publish --locked --digestfile digest.txt \
            --authfile "$RUNNER_TEMP/auth.json" --sign-by-sigstore-private-key "$RUNNER_TEMP/cosign.key" "$IMAGE"
