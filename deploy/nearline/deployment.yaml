apiVersion: apps/v1
kind: Deployment
metadata:
  name: stowage
spec:
  # One holds the Lease, and the other stands by.
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: stowage
      app.kubernetes.io/component: run
  template:
    metadata:
      labels:
        app.kubernetes.io/name: stowage
        app.kubernetes.io/component: run
    spec:
      serviceAccountName: stowage-run
      priorityClassName: stowage-run
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/component: run
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: stowage
          image: stowage
          args: [run, --usage=metrics, "--listen=0.0.0.0:9470"]
          ports:
            - {name: metrics, containerPort: 9470}
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 5
          resources:
            requests: {cpu: "1", memory: 512Mi}
            limits: {memory: 4Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
