"""The dashboard: `streamlit run app.py`, or `abcore app`."""

import streamlit as st

from abcore.app.ui import server


def main() -> None:
    server.route()


server.send_nothing_out()
# As a plain script, a deep link on a cold server would go straight to pages/, past the router.
app = st.App(
    main, middleware=server.MIDDLEWARE, lifespan=server.lifespan, on_script_error=server.on_error
)

if __name__ == "__main__":  # Streamlit's AppTest runs this file as a script.
    main()
