"""Choose the cluster once, so that every task of a pass, and every pass of a loop, reaches the same."""

from __future__ import annotations

import json
import os
from dataclasses import replace

from ..module_utils._core.config.cluster_choice import KEPT_CHOICES, ClusterChoice
from ..module_utils._core.config.settings import PREFIX, Settings
from ..module_utils._core.serialization import from_plain
from ..module_utils._kube.connection.destination import resolve
from .variables import Variables


def with_cluster(settings: Settings, variables: Variables) -> Settings:
    if not settings.has_cluster:
        return settings
    asked = (settings.kubeconfig, settings.context)
    for kept in json.loads(os.environ.get(KEPT_CHOICES, "[]")):
        if (choice := from_plain(ClusterChoice, kept)).asked == asked:
            return replace(settings, cluster=choice)
    is_by_variable = bool(
        settings.context or (settings.kubeconfig and variables.given("kubeconfig").source.startswith(PREFIX))
    )
    try:
        found = resolve(*asked, is_by_variable)
    except ValueError:  # The first task that needs the cluster says why.
        return replace(settings, cluster=ClusterChoice(asked, is_by_variable, "", ""))
    return replace(settings, cluster=ClusterChoice(asked, is_by_variable, found.context, found.cluster.server))
