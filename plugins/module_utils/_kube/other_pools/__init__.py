"""The pool objects of other load balancers."""
