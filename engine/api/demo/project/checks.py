"""A custom evaluator. Its booleans and numbers become metrics, and its text becomes notes."""


def style(actual: str) -> dict[str, bool | int | str]:
    jargon = [term for term in ("TOTP", "SAML", "prorated") if term in actual]
    result: dict[str, bool | int | str] = {"plain": not jargon, "words": len(actual.split())}
    if jargon:
        result["jargon"] = f"Customers may not know {', '.join(jargon)}."
    return result
