"""Another load balancer's pools, as settings of ours."""
