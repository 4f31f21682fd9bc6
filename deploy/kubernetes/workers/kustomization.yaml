# Standing workers, whose number follows the queue. They keep their clones and caches from run to run.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../base, workers.yaml]
images:
  - {name: mini-ork, newName: registry.example.com/mini-ork, newTag: 0.1.0}
