groups:
- name: muster
  rules:
  - alert: MusterHasNoLeader
    expr: max(muster_leader) == 0 or absent(muster_leader)
    for: 2m
    labels: {severity: critical}
    annotations:
      summary: No replica of Muster leads, so no gang starts, restarts or is cleaned up.
      description: Run `muster check`, and read the logs of the Deployment muster.
  - alert: MusterCertificateExpiresSoon
    expr: min(muster_certificate_expiry_timestamp_seconds) - time() < 7 * 86400
    for: 1h
    labels: {severity: warning}
    annotations:
      summary: Muster's serving certificate expires within a week.
      description: After that no member can be created. Find out why its Secret is not renewed.
  - alert: MusterAdmissionErrors
    expr: sum by (webhook) (rate(muster_admissions_total{result="error"}[10m])) > 0
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: The webhook {{ $labels.webhook }} fails on requests.
      description: These are errors, not refusals of bad settings. Muster's log has the cause.
  - alert: MusterBindingsFail
    expr: sum(increase(muster_bindings_total{result="failed"}[15m])) > 0
    labels: {severity: warning}
    annotations:
      summary: Muster gave up binding a member, and took its gang down.
      description: The gang's record has the API server's answer, under the reason BindFailed.
  - alert: MusterExtenderErrors
    expr: sum by (verb) (rate(muster_extender_requests_total{code!="200"}[5m])) > 0
    for: 10m
    labels: {severity: warning}
    annotations:
      summary: The scheduler's {{ $labels.verb }} calls to Muster fail.
      description: Check that followers can reach the leader's pod on port 9444.
  - alert: MusterGangWaitsLong
    expr: max(muster_queue_oldest_wait_seconds) > 24 * 3600
    for: 15m
    labels: {severity: info}
    annotations:
      summary: A gang has been queued for more than a day.
      description: Find it with `muster get -A`; `muster describe` says what it is short of.
  - alert: MusterTeamsRefused
    expr: max(muster_teams_refused) > 0
    for: 5m
    labels: {severity: warning}
    annotations:
      summary: The ConfigMap muster-teams has a mistake, so the last good teams are still in force.
      description: Run `muster teams`, which names the field.
