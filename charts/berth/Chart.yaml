apiVersion: v2
name: berth
description: Decides where pods run, and how long they wait on a failed node
type: application
version: 0.4.0
appVersion: "0.4.0"
# The webhook's match conditions need 1.30. The suffix lets in versions such as 1.30.2-eks.
kubeVersion: ">=1.30.0-0"
keywords: [admission, webhook, failover, tolerations, node-pools]
