# Recorded from f7efded by tests/compatibility/record.py. Never edit it.
- apiVersion: coordination.k8s.io/v1
  kind: Lease
  metadata:
    name: opnsense-org-opnsense-lb-leader
    namespace: kube-system
    uid: ec3a9432-7982-49a2-bda2-ef5207657f55
    resourceVersion: '286'
    creationTimestamp: '2026-12-25T16:34:56Z'
    annotations: {opnsense.org/leads-class: opnsense.org/opnsense-lb}
  spec: {holderIdentity: '', leaseDurationSeconds: 15, acquireTime: '2026-12-25T16:34:56.865413Z', renewTime: '2026-12-25T16:35:04.916980Z'}
- apiVersion: coordination.k8s.io/v1
  kind: Lease
  metadata:
    name: opnsense-org-opnsense-lb-lock
    namespace: kube-system
    uid: b0f4c0f6-86a3-4122-9b75-e9595468cf3c
    resourceVersion: '304'
    creationTimestamp: '2026-12-25T16:34:58Z'
    annotations: {opnsense.org/unapplied: 'yes'}
  spec: {holderIdentity: '', leaseDurationSeconds: 60, acquireTime: '2026-12-25T16:35:10.082595Z', renewTime: '2026-12-25T16:35:12.094825Z'}
