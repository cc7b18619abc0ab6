# Save as .gitlab-ci.yml, and commit the lock from `netlayer lock`.
# Protected variables: REGISTRY_AUTH_FILE and COSIGN_KEY_FILE, both of type File, and COSIGN_PASSWORD.
variables:
  IMAGE: registry.example.com/edge/factory:stable
  # Pin a release or a commit: another netlayer makes another image, and the devices reboot.
  NETLAYER_VERSION: main
  GIT_DEPTH: "0"
  # GitLab caches only what lies in the project's directory.
  XDG_CACHE_HOME: $CI_PROJECT_DIR/.cache
  GOMODCACHE: $CI_PROJECT_DIR/.cache/go-mod

default:
  image: golang:1.26.8 # the lock's
  cache:
    key:
      files: [netlayer.lock]
    paths: [.cache]
  before_script:
    - >-
      CGO_ENABLED=0 go install -tags containers_image_openpgp,exclude_graphdriver_btrfs
      "github.com/netlayer/netlayer/cmd/netlayer@$NETLAYER_VERSION"

review:
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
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
  # One publish at a time.
  resource_group: netlayer
  script:
    - >-
      SOURCE_DATE_EPOCH=$(git log -1 --format=%ct)
      netlayer publish --locked --digestfile digest.txt --sign-by-sigstore-private-key "$COSIGN_KEY_FILE" "$IMAGE"
  artifacts:
    paths: [digest.txt]
