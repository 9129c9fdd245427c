"""Who entered which arm when: whether the shares changed, and the strata that allow for it.

All of it goes by counts alone. No outcome is seen here, so nothing decided here costs any error.
"""
