"""What a column's name suggests. Each pattern is searched for in the lower-case name."""

MONEY = r"revenue|spend|cost|profit|amount|value|price|gmv|ingreso|importe|gasto|precio|[$€£]"
CREDITED = r"conv|purchase|order|sale|lead|sign.?up|result|acqui|install|transaction|compra|venta"
# A unit with no event at all has none of these, which is not so of a score or a duration.
ADDS_UP = rf"{MONEY}|{CREDITED}|click|count|quantity|qty|items|view|refund|paid|donat|total"
PERCENT, RATE = r"%|percent|pct|porcent", r"(\b|_)(rate|ctr|cvr|ratio|tasa)(\b|_)"
SD = r"(\b|_)(sd|std|stdev|stddev|deviation|se|sem|stderr)(\b|_)"
# From the likeliest names for the time of a row to the least likely.
WHEN = "(time_?stamp|date_?time|time|ts|date|day|at|fecha)"
TIMES = (
    r"^(event[ _]?)?(time_?stamp|date_?time|time|ts)$",
    rf"(expos|assign|enrol|event|occur|order|purchase|conver).*{WHEN}$",
    r"^(date|day|fecha|created.?at)$",
    r"(time_?stamp|date|[ _]at|[ _]ts)$",
)
