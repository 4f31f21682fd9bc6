# What both ways of running workers need. Apply ../workers or ../jobs, not this.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [web.yaml, database.yaml]
