# A Job for each run, and none while there is nothing to do. Each clones its repository anew.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../base, jobs.yaml]
images:
  - {name: mini-ork, newName: registry.example.com/mini-ork, newTag: 0.1.0}
