"""The least that a Streamlit page with a choice, a table and a chart can be."""

import plotly.graph_objects as go
import pyarrow as pa
import streamlit as st

choice = st.text_input("Find")
# What the browser's driver waits for, on sqlkit's pages too.
st.html(f'<span class="sk-head" data-rerun="{hash(choice)}">A page</span>')
numbers = [len(choice) * n for n in range(20)]
st.dataframe(pa.table({"n": numbers}))
st.plotly_chart(go.Figure(go.Scatter(y=numbers, name=choice)))
