"""Filters and weighers that the plugin knows nothing of, for schedulers to load."""

from nova.scheduler import filters, weights


def _spec(spec, key):
    return spec.flavor.extra_specs.get(f"vendor:{key}")


class HeadroomFilter(filters.BaseHostFilter):
    """Keeps ``vendor:headroom`` MB free on each host."""

    def host_passes(self, host_state, spec):
        headroom = _spec(spec, "headroom")
        return not headroom or host_state.free_ram_mb - spec.memory_mb >= int(headroom)


class FavouriteWeigher(weights.BaseHostWeigher):
    """Prefers the host ``vendor:favourite``."""

    def weight_multiplier(self, host_state):
        return 100.0

    def _weigh_object(self, host_state, spec):
        return float(host_state.host == _spec(spec, "favourite"))


class LicenceFilter(filters.BaseHostFilter):
    """Looks all hosts up at once, and drops those in ``vendor:unlicensed``."""

    def filter_all(self, hosts, spec):
        unlicensed = (_spec(spec, "unlicensed") or "").split()
        return [host for host in hosts if host.host not in unlicensed]


class SpareFilter(filters.BaseHostFilter):
    """With ``vendor:spare``, keeps the largest of the hosts that are left unused."""

    def filter_all(self, hosts, spec):
        hosts = sorted(hosts, key=lambda host: host.total_usable_ram_mb)
        return hosts[:-1] if _spec(spec, "spare") else hosts


class MedianWeigher(weights.BaseHostWeigher):
    """With ``vendor:median``, prefers the host in the middle by free memory."""

    def weight_multiplier(self, host_state):
        return 100.0

    def _weigh_object(self, host_state, spec):
        return host_state.free_ram_mb if _spec(spec, "median") else 0

    def weigh_objects(self, weighed, spec):
        free = [self._weigh_object(each.obj, spec) for each in weighed]
        return [float(mb == sorted(free)[len(free) // 2]) for mb in free]
