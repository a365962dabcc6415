"""The Catalog page's queries. They return plain data, and do not import Streamlit."""
