"""The page's queries. They give plain data, and do not import Streamlit."""
