"""Reach the server that kubectl would, as the user that it would be.

The Python client merges kubeconfigs in another order, goes on anonymously when a login fails, ignores `as:`, and treats
proxies differently in each release. So the rules here follow client-go, and a test compares them with kubectl's.
"""
