# Save as .gitlab-ci.yml, and commit the lock from `netlayer lock`.
# Protected variables: REGISTRY_AUTH_FILE and COSIGN_KEY_FILE, both of type File, and COSIGN_PASSWORD.
variables:
  IMAGE: registry.example.com/edge/factory:stable
  # Another netlayer makes another image, and the devices reboot.
  NETLAYER_VERSION: 1.1.0
  NETLAYER_RELEASES: https://github.com/netlayer/netlayer/releases/download
  NETLAYER_IMAGE: registry.example.com/tools/netlayer

# The review needs git, which netlayer's image lacks, so it installs the archive.
review:
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  image: buildpack-deps:scm
  variables:
    GIT_DEPTH: "0"
  before_script:
    - |
      cd "$(mktemp -d)"
      from=$NETLAYER_RELEASES/v$NETLAYER_VERSION
      archive=netlayer_${NETLAYER_VERSION}_linux_$(dpkg --print-architecture).tar.gz
      curl -fsSL --retry 3 --remote-name-all "$from/$archive" "$from/SHA256SUMS"
      sha256sum --check --ignore-missing SHA256SUMS
      tar -xzf "$archive" netlayer
      export PATH="$PWD:$PATH"
      cd "$CI_PROJECT_DIR"
  script:
    - netlayer check
    - |
      before=$(mktemp -d)
      git archive "$CI_MERGE_REQUEST_DIFF_BASE_SHA" | tar -x -C "$before"
      if [ -f "$before/netlayer.toml" ]; then
        netlayer diff "$before/netlayer.toml" netlayer.toml >changes.txt
        cat changes.txt
      fi
  artifacts:
    expose_as: Network changes
    paths: [changes.txt]

# If the image is the same as the one at the tag, the tag stays and no device reboots.
publish:
  rules:
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
  image:
    name: $NETLAYER_IMAGE:$NETLAYER_VERSION
    entrypoint: [""]
  # One publish at a time.
  resource_group: netlayer
  script:
    - >-
      SOURCE_DATE_EPOCH=$(date -d "$CI_COMMIT_TIMESTAMP" +%s)
      netlayer publish --locked --digestfile digest.txt --sign-by-sigstore-private-key "$COSIGN_KEY_FILE" "$IMAGE"
  artifacts:
    paths: [digest.txt]
