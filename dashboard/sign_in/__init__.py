"""Signing in through a provider: GitHub, or any service that speaks OpenID Connect (OIDC).

`views` sends the browser to the provider and takes it back. allauth does the OAuth handshake, as `handshakes`
sets it up, and calls `hooks` with the result. That finds the user (`users`) and lets them in (`admissions`).
None of allauth's own routes or pages is served.
"""
