-- A dump of the index of a small store, as format 1 wrote it. Do not edit or write it again.
PRAGMA journal_mode = WAL;
BEGIN TRANSACTION;
CREATE TABLE blobs (
    hash TEXT PRIMARY KEY,
    size INTEGER NOT NULL, -- before compression
    data BLOB              -- null if it is a file
) STRICT;
INSERT INTO "blobs" VALUES('94d6bc1d0cc012e215cb41c6531db2eb9eebd2824f534e18078cf54fdf9b9834',11,X'502A4D1808000000A950C12CCB7FF54428B52FFD200B59000068696464656E2074657374');
INSERT INTO "blobs" VALUES('8fe231d3c236e4f0689a78c1a14d8ce44fa34e383c491156a8e9fd43d83d039a',33000,NULL);
INSERT INTO "blobs" VALUES('af1349b9f5f9a1a6a0404dea36dcc9499bcb25c9adc112b7cc9a93cae41f3262',0,X'502A4D1808000000DCF5B9A7B68D91D628B52FFD2000010000');
INSERT INTO "blobs" VALUES('68c4e230410943272d643daa71795944658d4d62dc7291fd929a634b3fcd0d24',9,X'502A4D18080000007D1BF20259776D6E28B52FFD2009490000706C616E206F662061');
INSERT INTO "blobs" VALUES('8ed3ed8cba192fb8e177554bd07e3833c030ed13df967d5c738318a7dd2dce4a',96,X'502A4D180800000059D613AF7B5AD20F28B52FFD20600103008FE231D3C236E4F0689A78C1A14D8CE44FA34E383C491156A8E9FD43D83D039A94D6BC1D0CC012E215CB41C6531DB2EB9EEBD2824F534E18078CF54FDF9B9834AF1349B9F5F9A1A6A0404DEA36DCC9499BCB25C9ADC112B7CC9A93CAE41F3262');
INSERT INTO "blobs" VALUES('1632cb5c335d8b61a5b5931f791d103095355337a603b55120c12e6b07267f30',3,X'502A4D1808000000CD5923F2D99DD57828B52FFD2003190000612E31');
INSERT INTO "blobs" VALUES('289ef7aeec651cc4e3e61111b9d3563bd514e775922ea421597f23284752d45e',33000,NULL);
INSERT INTO "blobs" VALUES('0a0901915a5f3f45a75262f9456446b68850129dd93e1fa3c27768207428cef4',20059,X'502A4D18080000004AA0B81A844A47CC28B52FFD605B4DFD010002440D14B0271D7D886D2381D06E0421568762A18384C49DC980C173DB6934AF538962BB77D275624DD9BE221621B84E349C84B68B8E1C0901008EE1602F50');
INSERT INTO "blobs" VALUES('0bd8edb4d88a72805e1f0e05ac234c225207a3dc46638cc562180adb1b618dac',8,X'502A4D1808000000E67C2A348D8E13DC28B52FFD20084100006E6F206576656E74');
INSERT INTO "blobs" VALUES('d45dee2345851f34d4229fa8b735c877f3eb468c6d5ee4aa503f3b4aff0f2c67',3,X'502A4D1808000000EAEC9AC1C68F76A728B52FFD2003190000612E32');
CREATE TABLE events (
    trial     TEXT NOT NULL REFERENCES trials (id),
    seq       INTEGER NOT NULL,
    format    INTEGER NOT NULL,
    at        INTEGER NOT NULL,
    kind      TEXT,             -- null for a step that has no event
    charged   INTEGER NOT NULL, -- on a step's first row
    blobs     TEXT,             -- on a step's first row; separated by spaces
    body_blob TEXT,             -- in place of a large body
    body      TEXT,
    hash      TEXT NOT NULL,
    PRIMARY KEY (trial, seq)
) STRICT;
INSERT INTO "events" VALUES('a.1',1,1,1798902534573,'prompt',0,NULL,NULL,'{"type":"prompt","channel":"agent","role":"user","text":"one"}','1022074079d8d5069e69c8ca1bad10f15fed969275226aaae323e8b7b1a0143b');
INSERT INTO "events" VALUES('a.1',2,1,1798902534574,'prompt',250000000,'1632cb5c335d8b61a5b5931f791d103095355337a603b55120c12e6b07267f30 289ef7aeec651cc4e3e61111b9d3563bd514e775922ea421597f23284752d45e',NULL,'{"type":"prompt","channel":"agent","role":"user","text":"two"}','b484634e5ff23d17c78a233ed8c8aa3286a4692197edb4b394f29e36a7b64b0d');
INSERT INTO "events" VALUES('a.1',3,1,1798902534574,'prompt',0,NULL,'0a0901915a5f3f45a75262f9456446b68850129dd93e1fa3c27768207428cef4',NULL,'0e7a3ac7715e3182800d9f8038a8c9760a506a3abc5b7f23d59b6ed1676ab251');
INSERT INTO "events" VALUES('a.1',4,1,1798902534576,NULL,0,'0bd8edb4d88a72805e1f0e05ac234c225207a3dc46638cc562180adb1b618dac',NULL,NULL,'6e9aebeb460a096072cb437216b34eeaf78d64c118ec77b6f435fe22fdda6831');
INSERT INTO "events" VALUES('a.1',5,1,1798902534577,'prompt',0,NULL,NULL,'{"type":"prompt","channel":"agent","role":"user","text":"five"}','533dedfd8641831d2ee3c4b75a80ed7d2f6abf74ea263737bba887f3dfa040a7');
INSERT INTO "events" VALUES('a.1',6,1,1798902534577,'prompt',0,NULL,NULL,'{"type":"prompt","channel":"agent","role":"user","text":"six"}','4b14adaedf0084650e74c6182172c73a107f080589ef36109834432188351316');
INSERT INTO "events" VALUES('a.2',1,1,1798902534578,'prompt',0,NULL,NULL,'{"type":"prompt","channel":"agent","role":"user","text":"one"}','4a9ef449fd6c54ffa39a04e358fc26c49262179a47532182f5c10484e5abcbaa');
INSERT INTO "events" VALUES('a.2',2,1,1798902534579,'prompt',250000000,'289ef7aeec651cc4e3e61111b9d3563bd514e775922ea421597f23284752d45e d45dee2345851f34d4229fa8b735c877f3eb468c6d5ee4aa503f3b4aff0f2c67',NULL,'{"type":"prompt","channel":"agent","role":"user","text":"two"}','07aed06c11e0897be1792ed62e3f845d246f6d7f32f96e4494a2dd9de40d0269');
INSERT INTO "events" VALUES('a.2',3,1,1798902534579,'prompt',0,NULL,'0a0901915a5f3f45a75262f9456446b68850129dd93e1fa3c27768207428cef4',NULL,'6cc64862d713540550834fe5425e013a8883ae84abd982ecd7602ec8cccc3a4e');
INSERT INTO "events" VALUES('a.2',4,1,1798902534580,NULL,0,'0bd8edb4d88a72805e1f0e05ac234c225207a3dc46638cc562180adb1b618dac',NULL,NULL,'a1fe64eb1a3861c39d280c37f5feb8016c39b2d847598cf5c2b1f911d7ff5d6a');
INSERT INTO "events" VALUES('a.2',5,1,1798902534580,'prompt',0,NULL,NULL,'{"type":"prompt","channel":"agent","role":"user","text":"five"}','ee2b5d3c403fb931ff411e955bbd3f6612e113cd73f99f9759fcbefae59523fc');
INSERT INTO "events" VALUES('a.2',6,1,1798902534580,'prompt',0,NULL,NULL,'{"type":"prompt","channel":"agent","role":"user","text":"six"}','a5927e55ee577b3565efc677e5588b224c71ff1fbd142b41abeebdfc3b2aab12');
CREATE TABLE ledger (
    seq     INTEGER PRIMARY KEY,
    format  INTEGER NOT NULL,
    at      INTEGER NOT NULL,
    kind    TEXT NOT NULL,
    subject TEXT NOT NULL,
    run     TEXT,
    body    TEXT NOT NULL,
    hash    TEXT NOT NULL
) STRICT;
INSERT INTO "ledger" VALUES(1,1,1798902534551,'store_created','',NULL,'{"type":"store_created"}','b6bf2f934fef3fc6308007474083c2fb64f761efa7b2dfc57e2cd4ef044b59ea');
INSERT INTO "ledger" VALUES(2,1,1798902534556,'parent_stored','d68d21cff51d85e673d4c9570e91164829e3da66b04afa6ea080f7a87fb81eb1 e1519176a519082a126a5644fa9a35c9fecb0da98dfdc7416268ea94661d9f5e',NULL,'{"type":"parent_stored","parent":"d68d21cff51d85e673d4c9570e91164829e3da66b04afa6ea080f7a87fb81eb1","list":"e1519176a519082a126a5644fa9a35c9fecb0da98dfdc7416268ea94661d9f5e"}','519344501173ceb4a36084232b26d57b6366ba941bcf6e0dd1dda348c993353a');
INSERT INTO "ledger" VALUES(3,1,1798902534557,'run_created','gone','gone','{"type":"run_created","run":"gone","digest":"93a8effadd433ae2a145d444bc2b99f69f961a6517896d4106a8d179088ecd61"}','77dc5e9d1a7c1a5e8c70572d31d80d1100bab954c5bc46135c987cd84abe8663');
INSERT INTO "ledger" VALUES(4,1,1798902534557,'trial_added','gone.1','gone','{"type":"trial_added","trial":"gone.1","run":"gone","digest":"f8c72e1bac3830f4089ac18ddb22b5dcc6cf8ae66a8df96893f231aeb4fa9e1d","end":{"length":0,"head":""}}','b3e65bbc8aa0714817b2b54ecd9e5e3bf48f97a8adc9590747805fad1619de8e');
INSERT INTO "ledger" VALUES(5,1,1798902534559,'run_deleted','gone','gone','{"type":"run_deleted","run":"gone","trials":1,"events":1,"charges":[[1798902534557,250000000]]}','1ebd9bc8d30493db8b69d604e3eec1b2ba14f4b94dffa444b31f52052de71caf');
INSERT INTO "ledger" VALUES(6,1,1798902534562,'parent_freed','d68d21cff51d85e673d4c9570e91164829e3da66b04afa6ea080f7a87fb81eb1 e1519176a519082a126a5644fa9a35c9fecb0da98dfdc7416268ea94661d9f5e',NULL,'{"type":"parent_freed","parent":"d68d21cff51d85e673d4c9570e91164829e3da66b04afa6ea080f7a87fb81eb1","list":"e1519176a519082a126a5644fa9a35c9fecb0da98dfdc7416268ea94661d9f5e"}','08d56d06f2b24908f1866d35d0016371f06577fdfa9b70639f8789951ebfb131');
INSERT INTO "ledger" VALUES(7,1,1798902534562,'collected','',NULL,'{"type":"collected","blobs":3}','32c861c66b3dd1f6e771761254fa42dc958c6a62d0ecb22e24caee66d65e54e9');
INSERT INTO "ledger" VALUES(8,1,1798902534571,'parent_stored','68c4e230410943272d643daa71795944658d4d62dc7291fd929a634b3fcd0d24 8ed3ed8cba192fb8e177554bd07e3833c030ed13df967d5c738318a7dd2dce4a',NULL,'{"type":"parent_stored","parent":"68c4e230410943272d643daa71795944658d4d62dc7291fd929a634b3fcd0d24","list":"8ed3ed8cba192fb8e177554bd07e3833c030ed13df967d5c738318a7dd2dce4a"}','7b10afb2874c2d5b90a3776f05a346e9f4b2bb97c7904d9c752048b121572bab');
INSERT INTO "ledger" VALUES(9,1,1798902534573,'run_created','a','a','{"type":"run_created","run":"a","digest":"5dab931b38a575bee64ce0b96434c75e3f16073b0dbbf61d98165f0845fa8b80"}','b06e8e974218dce532d07c022e7f4c8f1067566fd54cbdcb8c6998db69d1d040');
INSERT INTO "ledger" VALUES(10,1,1798902534573,'trial_added','a.1','a','{"type":"trial_added","trial":"a.1","run":"a","digest":"d30dfbe4c106f150ee00c052ab87d99616a031fa056565632abd0903ca88f1b6","end":{"length":0,"head":""}}','35d2fc8c09be4a65978a44afb33ee2facc5dbb30c3512eea0078727bb208561b');
INSERT INTO "ledger" VALUES(11,1,1798902534573,'trial_added','a.2','a','{"type":"trial_added","trial":"a.2","run":"a","digest":"de038e43db2d8839d165ac6eab5758a225dcb83dd39cb1a6981ba18faa8e4abb","end":{"length":0,"head":""}}','dbf73e5512af6ad792da09dc7e91a8810beb4cfcfb1ddcefed6ba13969bfaa8c');
INSERT INTO "ledger" VALUES(12,1,1798902534573,'trial_added','a.3','a','{"type":"trial_added","trial":"a.3","run":"a","digest":"933cc89e30194575ecd34c5c0a5ff6512e025b723c2cadb9669004fc3fcb4d4c","end":{"length":0,"head":""}}','79032dd3dc043db2ae5da22743889a8b47ae0c6e640f386b11f03a700747906e');
INSERT INTO "ledger" VALUES(13,1,1798902534574,'trial_updated','a.1','a','{"type":"trial_updated","trial":"a.1","run":"a","digest":"ab8dfbfd6676353e560493a85929f995e42ecae68a34c2a7480d410e2d4b2d12","end":{"length":1,"head":"d3785adc1d407cc0da2a7e58d1a94fc21c612b5cac3b0912ea79a21379a4c906"}}','36a20b7d1272ebda35f2b4914586f1baa66652402ef769d4247029d721a5272b');
INSERT INTO "ledger" VALUES(14,1,1798902534577,'trial_updated','a.1','a','{"type":"trial_updated","trial":"a.1","run":"a","digest":"19a1f8428b4a4a045693cb5e118be7db91f2d357136d0714c70be3510d70a980","end":{"length":6,"head":"28fce56e20c15232eae3691aa15aad181dac02d54dbdbe0ef32753e1bfb41544"}}','369fbb5016f25b6f8aacab07c4e4a05cd09dd6f32748f2b72e7403df4c136d30');
INSERT INTO "ledger" VALUES(15,1,1798902534578,'trial_updated','a.2','a','{"type":"trial_updated","trial":"a.2","run":"a","digest":"37227f3548170049596807ab60fd9feb2c3cd9172f4cea82ca2fe11f3b747f26","end":{"length":1,"head":"1c0abadf06ed6cc85bfed3bb6a89fe52b043dd8ad94ec6cab63f20fb9aab972b"}}','10c69dfbcc564db1f60b5f24333f534358bfcc1c2efcc1b84792974fcfca295f');
CREATE TABLE meta (
    format  INTEGER NOT NULL,
    length  INTEGER NOT NULL, -- of the ledger
    head    TEXT NOT NULL
) STRICT;
INSERT INTO "meta" VALUES(1,15,'0c8d1246f593366a49bcaac3a525714819f54248c0d095aeb642202d6eb05add');
CREATE TABLE parents (
    parent TEXT NOT NULL,
    list   TEXT NOT NULL,
    PRIMARY KEY (parent, list)
) STRICT;
INSERT INTO "parents" VALUES('68c4e230410943272d643daa71795944658d4d62dc7291fd929a634b3fcd0d24','8ed3ed8cba192fb8e177554bd07e3833c030ed13df967d5c738318a7dd2dce4a');
CREATE TABLE pins (
    owner  TEXT NOT NULL,
    parent TEXT NOT NULL,
    uses   INTEGER NOT NULL,
    PRIMARY KEY (owner, parent)
) STRICT;
CREATE TABLE runs (
    id         TEXT PRIMARY KEY,
    created_at INTEGER NOT NULL,
    plan       TEXT NOT NULL,
    body       TEXT NOT NULL
) STRICT;
INSERT INTO "runs" VALUES('a',1798902534572,'68c4e230410943272d643daa71795944658d4d62dc7291fd929a634b3fcd0d24','{"id":"a","created_at":1798902534572,"targets":["smoke"],"options":{"repeats":1,"jobs":1,"sandbox":"native","budget_usd":null},"plan":"68c4e230410943272d643daa71795944658d4d62dc7291fd929a634b3fcd0d24"}');
CREATE TABLE trials (
    id              TEXT PRIMARY KEY,
    run             TEXT NOT NULL REFERENCES runs (id),
    number          INTEGER NOT NULL,
    task            TEXT NOT NULL,
    status          TEXT NOT NULL,
    outcome         TEXT,
    verdict         TEXT NOT NULL,
    cost            INTEGER, -- null if unknown
    started_at      INTEGER,
    finished_at     INTEGER,
    duration_ms     INTEGER NOT NULL,
    harness_version TEXT NOT NULL,
    model           TEXT,
    scripted        INTEGER NOT NULL,
    length          INTEGER NOT NULL, -- of its chain of events
    head            TEXT NOT NULL,
    body            TEXT NOT NULL,
    UNIQUE (run, number)
) STRICT;
INSERT INTO "trials" VALUES('a.1','a',1,'fizz','finished','clean','fail',250000000,1000,2000,0,'0.1.0','some-model',0,6,'28fce56e20c15232eae3691aa15aad181dac02d54dbdbe0ef32753e1bfb41544','{"id":"a.1","run":"a","number":1,"task":"fizz","repeat":1,"held_out":false,"continues":null,"caps":{},"provenance":{"task_hash":"16e4963ca00b4897a7a5194778c15e6c6065d450ab8bb0e3bfe0ea1d3bcdcafd","environment_hash":"16e4963ca00b4897a7a5194778c15e6c6065d450ab8bb0e3bfe0ea1d3bcdcafd","harness_kind":"builtin","harness_hash":"16e4963ca00b4897a7a5194778c15e6c6065d450ab8bb0e3bfe0ea1d3bcdcafd","harness_version":"0.1.0","git_revision":null,"model":{"alias":"primary","name":"some-model","hash":"16e4963ca00b4897a7a5194778c15e6c6065d450ab8bb0e3bfe0ea1d3bcdcafd","scripted":false},"sandbox":"native","proofmark_version":"0.1.0"},"status":"finished","outcome":"clean","verdict":"fail","cause":null,"flags":[],"tags":[],"spend":{"calls":0,"usage":{"input":0,"output":0,"cache_read":0,"cache_write":0},"estimated_tokens":0,"known_cost":0.25,"estimated_cost":0.0,"unpriced_calls":0},"durations":{"start_ms":0,"harness_ms":0,"verify_ms":0},"started_at":1000,"finished_at":2000}');
INSERT INTO "trials" VALUES('a.2','a',2,'fizz','started',NULL,'unscored',0,NULL,NULL,0,'0.1.0','some-model',0,6,'e2bcc7df2411a1b2a906a735714840e7d7de334b51f31303c1be9eca3806bb25','{"id":"a.2","run":"a","number":2,"task":"fizz","repeat":1,"held_out":false,"continues":null,"caps":{},"provenance":{"task_hash":"16e4963ca00b4897a7a5194778c15e6c6065d450ab8bb0e3bfe0ea1d3bcdcafd","environment_hash":"16e4963ca00b4897a7a5194778c15e6c6065d450ab8bb0e3bfe0ea1d3bcdcafd","harness_kind":"builtin","harness_hash":"16e4963ca00b4897a7a5194778c15e6c6065d450ab8bb0e3bfe0ea1d3bcdcafd","harness_version":"0.1.0","git_revision":null,"model":{"alias":"primary","name":"some-model","hash":"16e4963ca00b4897a7a5194778c15e6c6065d450ab8bb0e3bfe0ea1d3bcdcafd","scripted":false},"sandbox":"native","proofmark_version":"0.1.0"},"status":"started","outcome":null,"verdict":"unscored","cause":null,"flags":[],"tags":[],"spend":{"calls":0,"usage":{"input":0,"output":0,"cache_read":0,"cache_write":0},"estimated_tokens":0,"known_cost":0.0,"estimated_cost":0.0,"unpriced_calls":0},"durations":{"start_ms":0,"harness_ms":0,"verify_ms":0},"started_at":null,"finished_at":null}');
INSERT INTO "trials" VALUES('a.3','a',3,'fizz','unstarted',NULL,'unscored',0,NULL,NULL,0,'0.1.0','some-model',0,0,'','{"id":"a.3","run":"a","number":3,"task":"fizz","repeat":1,"held_out":false,"continues":null,"caps":{},"provenance":{"task_hash":"16e4963ca00b4897a7a5194778c15e6c6065d450ab8bb0e3bfe0ea1d3bcdcafd","environment_hash":"16e4963ca00b4897a7a5194778c15e6c6065d450ab8bb0e3bfe0ea1d3bcdcafd","harness_kind":"builtin","harness_hash":"16e4963ca00b4897a7a5194778c15e6c6065d450ab8bb0e3bfe0ea1d3bcdcafd","harness_version":"0.1.0","git_revision":null,"model":{"alias":"primary","name":"some-model","hash":"16e4963ca00b4897a7a5194778c15e6c6065d450ab8bb0e3bfe0ea1d3bcdcafd","scripted":false},"sandbox":"native","proofmark_version":"0.1.0"},"status":"unstarted","outcome":null,"verdict":"unscored","cause":null,"flags":[],"tags":[],"spend":{"calls":0,"usage":{"input":0,"output":0,"cache_read":0,"cache_write":0},"estimated_tokens":0,"known_cost":0.0,"estimated_cost":0.0,"unpriced_calls":0},"durations":{"start_ms":0,"harness_ms":0,"verify_ms":0},"started_at":null,"finished_at":null}');
CREATE INDEX ledger_by_subject ON ledger (subject, kind, seq);
CREATE INDEX ledger_deletions ON ledger (at) WHERE kind = 'run_deleted';
CREATE INDEX runs_by_age ON runs (created_at, id);
CREATE INDEX trials_tally ON trials (run, status, verdict, cost, scripted);
CREATE INDEX events_charged ON events (at, charged) WHERE charged <> 0;
COMMIT;
