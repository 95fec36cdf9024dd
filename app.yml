# The GitHub App's manifest: the least that familiard needs.
name: familiard
description: Assign an issue to a familiar and get a pull request back.
public: false

default_permissions:
  metadata: read # who may start a run
  contents: write # fetch the repository, read its policy, push a familiar's branch
  issues: write # the status comment on an issue
  pull_requests: write # open pull requests, reply in review threads
  checks: write # a run's check, and the checks that fail
  actions: read # the log of a job that failed
  statuses: read # optional: commit statuses that fail

default_events:
  - check_run
  - issues
  - issue_comment
  - pull_request
  - pull_request_review
  - pull_request_review_comment
  - repository # memory follows a rename, and goes with a deletion
  - status # optional: a commit status that fails starts a fix
  - push # optional: a changed schedule takes effect at once
