"""Which cluster the settings led to. It is kept, so that a later `kubectl config use-context` changes nothing."""

from __future__ import annotations

from dataclasses import dataclass

KEPT_CHOICES = "OPNSENSE_LB_KEPT_CLUSTERS"
"""The environment name under which a command hands the choices of one playbook to its next."""


@dataclass(frozen=True)
class ClusterChoice:
    asked: tuple[str, ...]  # the settings kubeconfig and context
    is_by_variable: bool
    context: str  # empty where no kubeconfig is used
    server: str  # empty if the kubeconfig could not be used

    def __str__(self) -> str:
        return f'the context "{self.context}" at {self.server}' if self.context else f"the cluster at {self.server}"
