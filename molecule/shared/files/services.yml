---
apiVersion: v1
kind: ServiceList
items:
  - metadata: {name: dns, namespace: default}
    spec:
      type: LoadBalancer
      loadBalancerClass: opnsense.org/opnsense-lb
      ports:
        - {port: 53, protocol: UDP, nodePort: 30053}
  - metadata: {name: web, namespace: default}
    spec:
      type: LoadBalancer
      loadBalancerClass: opnsense.org/opnsense-lb
      ports:
        - {name: http, port: 80, nodePort: 30080}
        - {name: https, port: 443, nodePort: 30443}
