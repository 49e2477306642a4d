apiVersion: apps/v1
kind: Deployment
metadata:
  name: tplsync-manager
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: tplsync
      app.kubernetes.io/component: manager
  template:
    metadata:
      labels:
        app.kubernetes.io/name: tplsync
        app.kubernetes.io/component: manager
    spec:
      serviceAccountName: tplsync-manager
      terminationGracePeriodSeconds: 40
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      topologySpreadConstraints:
      - maxSkew: 1
        topologyKey: kubernetes.io/hostname
        whenUnsatisfiable: ScheduleAnyway
        labelSelector:
          matchLabels:
            app.kubernetes.io/name: tplsync
            app.kubernetes.io/component: manager
      containers:
      - name: manager
        image: tplsync:latest
        imagePullPolicy: IfNotPresent
        args:
        - --namespace=$(POD_NAMESPACE)
        - --leader-elect
        - --metrics-bind-address=:8443
        - --webhook-bind-address=:8080
        - --health-probe-bind-address=:8081
        env:
        - name: POD_NAMESPACE
          valueFrom:
            fieldRef:
              fieldPath: metadata.namespace
        - name: GOMEMLIMIT
          value: 900MiB
        ports:
        - name: metrics
          containerPort: 8443
        - name: webhooks
          containerPort: 8080
        - name: probes
          containerPort: 8081
        livenessProbe:
          httpGet:
            path: /healthz
            port: probes
          periodSeconds: 20
          timeoutSeconds: 5
        readinessProbe:
          httpGet:
            path: /readyz
            port: probes
          periodSeconds: 5
          timeoutSeconds: 5
        resources:
          requests:
            cpu: 100m
            memory: 128Mi
          limits:
            # 1Gi for the manager, and --render-workers (4) times --render-memory (512Mi).
            memory: 3Gi
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities:
            drop: [ALL]
