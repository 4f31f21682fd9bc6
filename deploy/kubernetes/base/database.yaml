# Lets KEDA count the queue.
apiVersion: keda.sh/v1alpha1
kind: TriggerAuthentication
metadata:
  name: mini-ork-database
spec:
  secretTargetRef:
    - {parameter: connection, name: mini-ork, key: MINI_ORK_DB}
