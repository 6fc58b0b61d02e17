# A control plane's Deployment, whose pod makes a review of about 9 KB.
apiVersion: apps/v1
kind: Deployment
metadata: {name: controller}
spec:
  selector:
    matchLabels: {app: controller}
  template:
    metadata:
      labels:
        app: controller
        app.kubernetes.io/name: controller
        app.kubernetes.io/instance: mesh
        app.kubernetes.io/part-of: mesh
        app.kubernetes.io/managed-by: Helm
        app.kubernetes.io/version: 1.0.0
        helm.sh/chart: controller-1.0.0
        example.com/revision: default
        example.com/dataplane-mode: none
        example.com/inject: "false"
      annotations: {prometheus.io/port: "9090", prometheus.io/scrape: "true", example.com/inject: "false"}
    spec:
      tolerations:
        - {key: example.com/network-not-ready, operator: Exists}
      containers:
        - name: controller
          image: registry.example.com/mesh/controller:1.0.0
          args: [run, --metrics=:9090, --log-level=info, --domain, cluster.local, --max-connection-age, 30m]
          ports:
            - {name: http, containerPort: 8080}
            - {name: grpc, containerPort: 9010}
            - {name: grpc-tls, containerPort: 9012}
            - {name: webhooks, containerPort: 9017}
            - {name: metrics, containerPort: 9090}
          readinessProbe:
            httpGet: {path: /ready, port: 8080}
          env:
            - {name: REVISION, value: "default"}
            - {name: CLUSTER_ID, value: "primary"}
            - {name: CERT_PROVIDER, value: "self"}
            - {name: TRUSTED_NODE_ACCOUNTS, value: "mesh-system/tunnel"}
            - {name: KUBECONFIG, value: "/var/run/secrets/remote/config"}
            - {name: TRACE_SAMPLING, value: "1"}
            - {name: ENABLE_ANALYSIS, value: "false"}
            - {name: PLATFORM, value: ""}
            - {name: POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
            - {name: POD_NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}
            - {name: SERVICE_ACCOUNT, valueFrom: {fieldRef: {fieldPath: spec.serviceAccountName}}}
            - {name: GOMEMLIMIT, valueFrom: {resourceFieldRef: {resource: limits.memory}}}
            - {name: GOMAXPROCS, valueFrom: {resourceFieldRef: {resource: limits.cpu}}}
          resources:
            requests: {cpu: 500m, memory: 2Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            runAsNonRoot: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: scratch, mountPath: /var/run/scratch}
            - {name: token, mountPath: /var/run/secrets/tokens, readOnly: true}
            - {name: authority, mountPath: /var/run/secrets/authority, readOnly: true}
            - {name: remote, mountPath: /var/run/secrets/remote, readOnly: true}
            - {name: serving, mountPath: /var/run/secrets/serving, readOnly: true}
            - {name: peers, mountPath: /var/run/secrets/peers, readOnly: true}
      volumes:
        - {name: scratch, emptyDir: {medium: Memory}}
        - {name: token, projected: {sources: [{serviceAccountToken: {audience: mesh, path: token}}]}}
        - {name: authority, secret: {secretName: controller-authority, optional: true}}
        - {name: remote, secret: {secretName: controller-remote, optional: true}}
        - {name: serving, secret: {secretName: controller-serving, optional: true}}
        - {name: peers, secret: {secretName: controller-peers, optional: true}}
