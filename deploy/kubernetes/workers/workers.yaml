apiVersion: apps/v1
kind: Deployment
metadata:
  name: mini-ork-worker
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: mini-ork, app.kubernetes.io/component: worker}
  template:
    metadata:
      labels: {app.kubernetes.io/name: mini-ork, app.kubernetes.io/component: worker}
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "8080"}
    spec:
      terminationGracePeriodSeconds: 660
      automountServiceAccountToken: false
      enableServiceLinks: false
      # The sandbox needs a /proc with nothing laid over it, which only a pod in a user namespace gets.
      hostUsers: false
      securityContext: {runAsNonRoot: true, runAsUser: 10001, runAsGroup: 10001, fsGroup: 10001}
      containers:
        - name: worker
          image: mini-ork
          args: ["worker", "--listen", "0.0.0.0:8080", "--workers", "2", "--per-repository", "4", "--drain", "10m", "--retain", "30d", "--config", "/etc/mini-ork"]
          envFrom: [{secretRef: {name: mini-ork}}]
          env: [{name: MINI_ORK_PRIVATE_KEY_FILE, value: /run/app-key/app.pem}]
          ports: [{name: http, containerPort: 8080}]
          startupProbe: {httpGet: {path: /healthz, port: http}, failureThreshold: 30}
          livenessProbe: {httpGet: {path: /healthz, port: http}, timeoutSeconds: 5}
          readinessProbe: {httpGet: {path: /readyz, port: http}, timeoutSeconds: 5}
          resources: {requests: {cpu: "1", memory: 2Gi, ephemeral-storage: 10Gi}}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            readOnlyRootFilesystem: true
            # The default profiles forbid the sandbox its namespaces and mounts.
            seccompProfile: {type: Unconfined}
            appArmorProfile: {type: Unconfined}
            procMount: Unmasked
          volumeMounts:
            - {name: home, mountPath: /var/lib/mini-ork}
            - {name: tmp, mountPath: /tmp}
            - {name: config, mountPath: /etc/mini-ork, readOnly: true}
            - {name: app-key, mountPath: /run/app-key, readOnly: true}
      volumes:
        - {name: home, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
        - {name: config, configMap: {name: mini-ork}}
        - {name: app-key, secret: {secretName: mini-ork-app-key}}
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: mini-ork-worker
spec:
  scaleTargetRef: {name: mini-ork-worker}
  # One stays, to answer commands at once and to look for missed events.
  minReplicaCount: 1
  maxReplicaCount: 10
  triggers:
    - type: postgresql
      authenticationRef: {name: mini-ork-database}
      metadata:
        targetQueryValue: "2"
        # The runs that are due or at work, up to --per-repository of each, and one for any webhooks.
        query: >-
          SELECT CAST(COALESCE(SUM(LEAST(runs, 4)), 0) AS BIGINT) FROM (
            SELECT COUNT(*) AS runs FROM task_runs run JOIN issue_runs issue ON issue.run_id = run.id
            WHERE due_at IS NOT NULL AND (holder IS NOT NULL OR due_at <= 1000 * EXTRACT(EPOCH FROM now()))
            GROUP BY issue.repository_id
            UNION ALL (SELECT 1 FROM webhooks WHERE due_at IS NOT NULL LIMIT 1)) queue
