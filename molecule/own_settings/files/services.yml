---
# Services like yours, after any Namespaces that they need. Each must get an address, with no Warning.
apiVersion: v1
kind: Service
metadata:
  name: web
  namespace: default
spec:
  type: LoadBalancer
  loadBalancerClass: opnsense.org/opnsense-lb
  ports:
    - port: 443
