create table access_record (
    id int comment 'Swipe id',
    TermID int comment 'Terminal',
    ExtendTermID int comment 'Terminal extension',
    CustomerID int comment 'Account',
    CardNo int comment 'Card number',
    OutId string comment 'Student id',
    CardSNR string comment 'Card serial',
    OpDT timestamp comment 'Swiped at',
    CollDT timestamp comment 'Uploaded at',
    RecType int comment 'Record type',
    AccCode int comment 'Access code',
    HZ int comment 'Summarised',
    RecNo int comment 'Record number',
    FrameNo int comment 'Frame number',
    IsUpload int comment 'Uploaded',
    CollectType int comment 'Upload type',
    CardType int comment 'Card type',
    ioflag int comment 'Going out',
    CardSNR16 string comment 'Card serial, hex',
    name string comment 'Name',
    cellphoneno string comment 'Phone',
    subopdt timestamp comment 'Swiped at, less six hours',
    subsixhour date comment 'Night'
)
comment 'Door swipes'
row format delimited fields terminated by ','
tblproperties ('sqlkit.sensitive.columns' = 'cellphoneno');
