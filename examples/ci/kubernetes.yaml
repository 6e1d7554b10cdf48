# A Job with plunged as a native sidecar (Kubernetes 1.29 or later). Only the sidecar is given the store's keys.
apiVersion: batch/v1
kind: Job
metadata:
  generateName: deploy-
spec:
  backoffLimit: 2
  # A rerun may clear a conflict (41), but not a moved plan (40) or a refusal (42).
  podFailurePolicy:
    rules:
      - action: FailJob
        onExitCodes: { containerName: deploy, operator: In, values: [40, 42] }
  template:
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      # Time for an evicted run to store its steps in flight; plunged asks for its drain and 20 s.
      terminationGracePeriodSeconds: 330
      # One user for both containers, since only its owner can read the token file.
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile: { type: RuntimeDefault }
      volumes:
        - { name: token, emptyDir: { medium: Memory } }
        - { name: home, emptyDir: {} }
      initContainers:
        - name: plunged
          image: registry.example.com/plunge:v0.1.0
          restartPolicy: Always
          env:
            - { name: PLUNGE_LISTEN, value: "127.0.0.1:7420" }
            - { name: PLUNGE_BACKEND_URL, value: "plunge+s3://acme-state?region=eu-west-1" }
            - { name: PLUNGE_TOKEN_FILE, value: /run/plunge/token }
            - { name: PLUNGE_DRAIN, value: 5m }
          envFrom:
            - secretRef: { name: store-keys } # AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY
          resources:
            requests: { memory: 128Mi }
            limits: { memory: 2Gi }
          volumeMounts:
            - { name: token, mountPath: /run/plunge }
          # An httpGet would go to the pod's address, and plunged listens only on loopback.
          startupProbe:
            exec: { command: [/usr/local/bin/plunged, healthcheck] }
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 30
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
            readOnlyRootFilesystem: true
      containers:
        - name: deploy
          image: registry.example.com/shop-deploy:latest # job.Dockerfile
          command: [plunge, run, --wait, 10m, --, pulumi, up, --yes, --stack, prod]
          env:
            - { name: PULUMI_PROVIDER_PROXY, value: "127.0.0.1:7420" }
            - { name: PLUNGE_TOKEN_FILE, value: /run/plunge/token }
            - { name: HOME, value: /home/deploy }
            - { name: USER, value: deploy }
          envFrom:
            - secretRef: { name: deploy-secrets } # PULUMI_CONFIG_PASSPHRASE and the providers' credentials
          volumeMounts:
            - { name: token, mountPath: /run/plunge, readOnly: true }
            - { name: home, mountPath: /home/deploy }
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
