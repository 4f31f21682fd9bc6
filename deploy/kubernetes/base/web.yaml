# Takes webhooks and serves the pages. It runs no repository's code.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: mini-ork-web
spec:
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/name: mini-ork, app.kubernetes.io/component: web}
  template:
    metadata:
      labels: {app.kubernetes.io/name: mini-ork, app.kubernetes.io/component: web}
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "8080"}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext: {runAsNonRoot: true, runAsUser: 10001, runAsGroup: 10001, fsGroup: 10001}
      containers:
        - name: web
          image: mini-ork
          args: ["serve", "--listen", "0.0.0.0:8080", "--workers", "0", "--config", "/etc/mini-ork"]
          envFrom: [{secretRef: {name: mini-ork}}]
          env: [{name: MINI_ORK_PRIVATE_KEY_FILE, value: /run/app-key/app.pem}]
          ports: [{name: http, containerPort: 8080}]
          startupProbe: {httpGet: {path: /healthz, port: http}, failureThreshold: 30}
          livenessProbe: {httpGet: {path: /healthz, port: http}, timeoutSeconds: 5}
          readinessProbe: {httpGet: {path: /readyz, port: http}, timeoutSeconds: 5}
          # Webhooks keep coming until the Service has heard that this pod is going.
          lifecycle: {preStop: {sleep: {seconds: 10}}}
          resources: {requests: {cpu: 100m, memory: 128Mi}}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            readOnlyRootFilesystem: true
            seccompProfile: {type: RuntimeDefault}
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
# Point your Ingress at this.
apiVersion: v1
kind: Service
metadata:
  name: mini-ork
spec:
  selector: {app.kubernetes.io/name: mini-ork, app.kubernetes.io/component: web}
  ports: [{name: http, port: 80, targetPort: http}]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: mini-ork-web
spec:
  minAvailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: mini-ork, app.kubernetes.io/component: web}
