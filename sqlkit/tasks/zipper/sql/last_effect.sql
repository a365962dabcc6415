-- The last day on which an event may take effect. A row of the full extract does so when it was created.
select substr(
    case when ${day} = ${full_extract} and created_at > modified_at then created_at else coalesce(modified_at, created_at) end,
    1, 10
) as latest
