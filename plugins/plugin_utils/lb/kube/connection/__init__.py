"""Reach the server that kubectl would, as the user that it would be, through kubernetes.core's client.

That client merges kubeconfigs in another order, goes on anonymously when a login fails, ignores `as:`, and treats
proxies differently in each release. So it is given the server, the credential and the sockets, by client-go's rules.
tests/connection compares the result with kubectl.
"""
