-- A dump of the index of a small store, as format 1 wrote it. Do not edit or write it again.
PRAGMA journal_mode = WAL;
BEGIN TRANSACTION;
CREATE TABLE blobs (
    hash TEXT PRIMARY KEY,
    size INTEGER, -- before compression; null if the content is withheld
    data BLOB,    -- null if it is a file
    CHECK (size IS NOT NULL OR data IS NULL)
) STRICT;
INSERT INTO "blobs" VALUES('94d6bc1d0cc012e215cb41c6531db2eb9eebd2824f534e18078cf54fdf9b9834',11,X'502A4D1808000000A950C12CCB7FF54428B52FFD200B59000068696464656E2074657374');
INSERT INTO "blobs" VALUES('af1349b9f5f9a1a6a0404dea36dcc9499bcb25c9adc112b7cc9a93cae41f3262',0,X'502A4D1808000000DCF5B9A7B68D91D628B52FFD2000010000');
INSERT INTO "blobs" VALUES('8fe231d3c236e4f0689a78c1a14d8ce44fa34e383c491156a8e9fd43d83d039a',33000,NULL);
INSERT INTO "blobs" VALUES('68c4e230410943272d643daa71795944658d4d62dc7291fd929a634b3fcd0d24',9,X'502A4D18080000007D1BF20259776D6E28B52FFD2009490000706C616E206F662061');
INSERT INTO "blobs" VALUES('8ed3ed8cba192fb8e177554bd07e3833c030ed13df967d5c738318a7dd2dce4a',96,X'502A4D180800000059D613AF7B5AD20F28B52FFD20600103008FE231D3C236E4F0689A78C1A14D8CE44FA34E383C491156A8E9FD43D83D039A94D6BC1D0CC012E215CB41C6531DB2EB9EEBD2824F534E18078CF54FDF9B9834AF1349B9F5F9A1A6A0404DEA36DCC9499BCB25C9ADC112B7CC9A93CAE41F3262');
INSERT INTO "blobs" VALUES('289ef7aeec651cc4e3e61111b9d3563bd514e775922ea421597f23284752d45e',33000,NULL);
INSERT INTO "blobs" VALUES('0a0901915a5f3f45a75262f9456446b68850129dd93e1fa3c27768207428cef4',20059,X'502A4D18080000004AA0B81A844A47CC28B52FFD605B4DFD010002440D14B0271D7D886D2381D06E0421568762A18384C49DC980C173DB6934AF538962BB77D275624DD9BE221621B84E349C84B68B8E1C0901008EE1602F50');
INSERT INTO "blobs" VALUES('1632cb5c335d8b61a5b5931f791d103095355337a603b55120c12e6b07267f30',3,X'502A4D1808000000CD5923F2D99DD57828B52FFD2003190000612E31');
INSERT INTO "blobs" VALUES('0bd8edb4d88a72805e1f0e05ac234c225207a3dc46638cc562180adb1b618dac',8,X'502A4D1808000000E67C2A348D8E13DC28B52FFD20084100006E6F206576656E74');
INSERT INTO "blobs" VALUES('67bbf1f857564a58feb5a228e77ddf2b0072e468f6f54655b719c5988ac6cf3e',62,X'502A4D1808000000FC3ED8ED52E0465A28B52FFD203EF101007B2274797065223A2270726F6D7074222C226368616E6E656C223A226167656E74222C22726F6C65223A2275736572222C2274657874223A22736978227D');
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
    full_blob TEXT,             -- the whole event, where the body is only its outline
    body      TEXT,
    hash      TEXT NOT NULL,
    merged    INTEGER NOT NULL DEFAULT 0, -- 1 if it came in a pack; not part of the chain
    PRIMARY KEY (trial, seq)
) STRICT;
INSERT INTO "events" VALUES('a.1',1,1,1798904599642,'prompt',0,NULL,NULL,NULL,'{"type":"prompt","channel":"agent","role":"user","text":"one"}','6cb5fbb74e12f1043304bcfd33868189e3091a92e2e34a58625c02e12761c8a3',0);
INSERT INTO "events" VALUES('a.1',2,1,1798904599646,'prompt',250000000,'1632cb5c335d8b61a5b5931f791d103095355337a603b55120c12e6b07267f30 289ef7aeec651cc4e3e61111b9d3563bd514e775922ea421597f23284752d45e',NULL,NULL,'{"type":"prompt","channel":"agent","role":"user","text":"two"}','3a03c21c18c22c8734c427d5a0f474e3471a7a97bd56111d8711bd54acafd5d0',0);
INSERT INTO "events" VALUES('a.1',3,1,1798904599646,'prompt',0,NULL,'0a0901915a5f3f45a75262f9456446b68850129dd93e1fa3c27768207428cef4',NULL,NULL,'737bbdb87148df59404c80e3fc526578cf90f400db0385af0c10d9184120368f',0);
INSERT INTO "events" VALUES('a.1',4,1,1798904599654,NULL,0,'0bd8edb4d88a72805e1f0e05ac234c225207a3dc46638cc562180adb1b618dac',NULL,NULL,NULL,'b95fbad52bcf6b077f0ec5a5f986214c4e44d7ae99435f5d665c626330c7772e',0);
INSERT INTO "events" VALUES('a.1',5,1,1798904599659,'prompt',0,NULL,NULL,NULL,'{"type":"prompt","channel":"agent","role":"user","text":"five"}','40ea73111dcbc988f04ff2e09de2d173292888092308a0588e8ca800b34db665',0);
INSERT INTO "events" VALUES('a.1',6,1,1798904599659,'prompt',0,NULL,NULL,'67bbf1f857564a58feb5a228e77ddf2b0072e468f6f54655b719c5988ac6cf3e','{"type":"prompt","channel":"agent","role":"user","text":"outline of six"}','c7774265c67720ae5e22c937dd4c194608f770d7c6f7b68670f6977416c27070',0);
INSERT INTO "events" VALUES('a.2',1,1,1798904599662,'prompt',0,NULL,NULL,NULL,'{"type":"prompt","channel":"agent","role":"user","text":"one"}','54ce48ce554f6a4a7860e088d1dbc11c157ecb4f1d09a5f83a1cea072bf40d8f',0);
INSERT INTO "events" VALUES('a.2',2,1,1798904599662,'prompt',250000000,'289ef7aeec651cc4e3e61111b9d3563bd514e775922ea421597f23284752d45e d45dee2345851f34d4229fa8b735c877f3eb468c6d5ee4aa503f3b4aff0f2c67',NULL,NULL,'{"type":"prompt","channel":"agent","role":"user","text":"two"}','c71042ba3d4e83be0df76a26cbf638026438c739765b76bc274a0ca2ff7ba4ed',0);
INSERT INTO "events" VALUES('a.2',3,1,1798904599662,'prompt',0,NULL,'0a0901915a5f3f45a75262f9456446b68850129dd93e1fa3c27768207428cef4',NULL,NULL,'81f4e547d85580784b6eb1685cc246a73d65327100e4f3a525d5c5cdb7baa4e7',0);
INSERT INTO "events" VALUES('a.2',4,1,1798904599664,NULL,0,'0bd8edb4d88a72805e1f0e05ac234c225207a3dc46638cc562180adb1b618dac',NULL,NULL,NULL,'cd785e1d3c9a238878d8a3c58a0290844a06ad954cba5e52e252a50b2ae96680',0);
INSERT INTO "events" VALUES('a.2',5,1,1798904599666,'prompt',0,NULL,NULL,NULL,'{"type":"prompt","channel":"agent","role":"user","text":"five"}','f8d8b2e60ea7b1c6198710323d62aabfa9b0a51a7b6e2527f3ae9d12f2ab00a0',0);
INSERT INTO "events" VALUES('a.2',6,1,1798904599666,'prompt',0,NULL,NULL,'67bbf1f857564a58feb5a228e77ddf2b0072e468f6f54655b719c5988ac6cf3e','{"type":"prompt","channel":"agent","role":"user","text":"outline of six"}','16a92c3d25f4e272b7c119f12972ecc55295a48a2b069fc2d0e2d806fb3019e4',0);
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
INSERT INTO "ledger" VALUES(1,1,1798904599501,'store_created','',NULL,'{"type":"store_created"}','5c70d948a4e7001e64a8dcd500dcfbd50c9e582d9c049fc760cda7e7a6156637');
INSERT INTO "ledger" VALUES(2,1,1798904599534,'parent_stored','d68d21cff51d85e673d4c9570e91164829e3da66b04afa6ea080f7a87fb81eb1 e1519176a519082a126a5644fa9a35c9fecb0da98dfdc7416268ea94661d9f5e',NULL,'{"type":"parent_stored","parent":"d68d21cff51d85e673d4c9570e91164829e3da66b04afa6ea080f7a87fb81eb1","list":"e1519176a519082a126a5644fa9a35c9fecb0da98dfdc7416268ea94661d9f5e"}','7c9028c933a7d822ff62f5c67a4a3a1eedfebd99d1875c326fc575ceff790240');
INSERT INTO "ledger" VALUES(3,1,1798904599541,'run_created','gone','gone','{"type":"run_created","run":"gone","digest":"9b285a16b2d05b8408d5cb98aff0a9a63b7bd94a6ad607c997c958a5538618ac"}','fb3f09c9f5701437f452beb6f2ca344676b2d2be3ecfeccf0933a3552ede955e');
INSERT INTO "ledger" VALUES(4,1,1798904599541,'trial_added','gone.1','gone','{"type":"trial_added","trial":"gone.1","run":"gone","digest":"f8c72e1bac3830f4089ac18ddb22b5dcc6cf8ae66a8df96893f231aeb4fa9e1d","end":{"length":0,"head":""}}','8895bededa788fa12bf080b7f06fcb9176789d57c8b870be4812e8855de1a657');
INSERT INTO "ledger" VALUES(5,1,1798904599552,'run_deleted','gone','gone','{"type":"run_deleted","run":"gone","trials":1,"events":1,"charges":[[1798904599542,250000000]]}','82b778f86b705edad37dbfe61b529ad9897633e701513209bd0cd42fdc7f925d');
INSERT INTO "ledger" VALUES(6,1,1798904599557,'parent_freed','d68d21cff51d85e673d4c9570e91164829e3da66b04afa6ea080f7a87fb81eb1 e1519176a519082a126a5644fa9a35c9fecb0da98dfdc7416268ea94661d9f5e',NULL,'{"type":"parent_freed","parent":"d68d21cff51d85e673d4c9570e91164829e3da66b04afa6ea080f7a87fb81eb1","list":"e1519176a519082a126a5644fa9a35c9fecb0da98dfdc7416268ea94661d9f5e"}','177ed20d05c27541066d9f1393235985f1969519c008a2ea6f23d54aca22a0cb');
INSERT INTO "ledger" VALUES(7,1,1798904599557,'collected','',NULL,'{"type":"collected","blobs":3}','620948b68c0984264da174fef83b18ad933cc591712d42a99692da354dd7fc61');
INSERT INTO "ledger" VALUES(8,1,1798904599634,'parent_stored','68c4e230410943272d643daa71795944658d4d62dc7291fd929a634b3fcd0d24 8ed3ed8cba192fb8e177554bd07e3833c030ed13df967d5c738318a7dd2dce4a',NULL,'{"type":"parent_stored","parent":"68c4e230410943272d643daa71795944658d4d62dc7291fd929a634b3fcd0d24","list":"8ed3ed8cba192fb8e177554bd07e3833c030ed13df967d5c738318a7dd2dce4a"}','64418d065d9716e0ab412f22dd936c45466c65435ed3b3c2d34cceac2b79990d');
INSERT INTO "ledger" VALUES(9,1,1798904599642,'run_created','a','a','{"type":"run_created","run":"a","digest":"4291e2bb0558ed3d989c724c8299b1a5597696a5027c40d750fd9a0701283e1f"}','b83b87ef0cc94610fa85e2a36cab1e581179c15eaf6f8c9e0606b0f63dd133e1');
INSERT INTO "ledger" VALUES(10,1,1798904599642,'trial_added','a.1','a','{"type":"trial_added","trial":"a.1","run":"a","digest":"d30dfbe4c106f150ee00c052ab87d99616a031fa056565632abd0903ca88f1b6","end":{"length":0,"head":""}}','0c24223ec23b5837f77a5dbaa39cb43bbb41d4ff57dd7f9f877ba1e4742cc756');
INSERT INTO "ledger" VALUES(11,1,1798904599642,'trial_added','a.2','a','{"type":"trial_added","trial":"a.2","run":"a","digest":"de038e43db2d8839d165ac6eab5758a225dcb83dd39cb1a6981ba18faa8e4abb","end":{"length":0,"head":""}}','c17f2301f72674635690b183fa9104b22608934a88ab32aca245a1a4880a316e');
INSERT INTO "ledger" VALUES(12,1,1798904599642,'trial_added','a.3','a','{"type":"trial_added","trial":"a.3","run":"a","digest":"933cc89e30194575ecd34c5c0a5ff6512e025b723c2cadb9669004fc3fcb4d4c","end":{"length":0,"head":""}}','e5bfd973b0d663be784ab6610330aca1094bd7d3c61c1d51583a949e1f354557');
INSERT INTO "ledger" VALUES(13,1,1798904599645,'trial_updated','a.1','a','{"type":"trial_updated","trial":"a.1","run":"a","digest":"ab8dfbfd6676353e560493a85929f995e42ecae68a34c2a7480d410e2d4b2d12","end":{"length":1,"head":"cb88049eb9cb199a7c0c46e28702606cf26f8a6c8edb93f545da632754673abe"}}','eacf17b0be3850942164a3b95ba60a7b2289b44615a4d8b8a99a2f1448718764');
INSERT INTO "ledger" VALUES(14,1,1798904599661,'trial_updated','a.1','a','{"type":"trial_updated","trial":"a.1","run":"a","digest":"19a1f8428b4a4a045693cb5e118be7db91f2d357136d0714c70be3510d70a980","end":{"length":6,"head":"be442e441da0e966bd377bc8e5ad4d6afd350c4996c2fcbe0368876f5113c827"}}','f2792db3d9c522366753ac146119629db60be1088ba84af2e9e54a8bb42d0d57');
INSERT INTO "ledger" VALUES(15,1,1798904599662,'trial_updated','a.2','a','{"type":"trial_updated","trial":"a.2","run":"a","digest":"37227f3548170049596807ab60fd9feb2c3cd9172f4cea82ca2fe11f3b747f26","end":{"length":1,"head":"43814d558f4eb99c84f7cc2f6fae7e5625048e90efde0e1969aa307ce378dada"}}','7ad2f1c6b933976d6c6e396f0512cbeaf666b310d1ff533502094028070d1a06');
CREATE TABLE meta (
    format  INTEGER NOT NULL,
    length  INTEGER NOT NULL, -- of the ledger
    head    TEXT NOT NULL
) STRICT;
INSERT INTO "meta" VALUES(1,15,'dc070e286fd6bf9327a5e09b0022ec491d545d633ad171251caae0a1e80a7dd6');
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
INSERT INTO "runs" VALUES('a',1798904599635,'68c4e230410943272d643daa71795944658d4d62dc7291fd929a634b3fcd0d24','{"id":"a","created_at":1798904599635,"targets":["smoke"],"options":{"repeats":1,"jobs":1,"sandbox":"native","budget_usd":null},"plan":"68c4e230410943272d643daa71795944658d4d62dc7291fd929a634b3fcd0d24"}');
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
INSERT INTO "trials" VALUES('a.1','a',1,'fizz','finished','clean','fail',250000000,1000,2000,0,'0.1.0','some-model',0,6,'be442e441da0e966bd377bc8e5ad4d6afd350c4996c2fcbe0368876f5113c827','{"id":"a.1","run":"a","number":1,"task":"fizz","repeat":1,"held_out":false,"continues":null,"caps":{},"provenance":{"task_hash":"16e4963ca00b4897a7a5194778c15e6c6065d450ab8bb0e3bfe0ea1d3bcdcafd","environment_hash":"16e4963ca00b4897a7a5194778c15e6c6065d450ab8bb0e3bfe0ea1d3bcdcafd","harness_kind":"builtin","harness_hash":"16e4963ca00b4897a7a5194778c15e6c6065d450ab8bb0e3bfe0ea1d3bcdcafd","harness_version":"0.1.0","git_revision":null,"model":{"alias":"primary","name":"some-model","hash":"16e4963ca00b4897a7a5194778c15e6c6065d450ab8bb0e3bfe0ea1d3bcdcafd","scripted":false},"sandbox":"native","proofmark_version":"0.1.0"},"status":"finished","outcome":"clean","verdict":"fail","cause":null,"flags":[],"tags":[],"spend":{"calls":0,"usage":{"input":0,"output":0,"cache_read":0,"cache_write":0},"estimated_tokens":0,"known_cost":0.25,"estimated_cost":0.0,"unpriced_calls":0},"durations":{"start_ms":0,"harness_ms":0,"verify_ms":0},"started_at":1000,"finished_at":2000}');
INSERT INTO "trials" VALUES('a.2','a',2,'fizz','started',NULL,'unscored',0,NULL,NULL,0,'0.1.0','some-model',0,6,'d4739be400745776df6e0b6b1a4ca4ae31c3a7589881e24192ce6ad5a5eb0ff2','{"id":"a.2","run":"a","number":2,"task":"fizz","repeat":1,"held_out":false,"continues":null,"caps":{},"provenance":{"task_hash":"16e4963ca00b4897a7a5194778c15e6c6065d450ab8bb0e3bfe0ea1d3bcdcafd","environment_hash":"16e4963ca00b4897a7a5194778c15e6c6065d450ab8bb0e3bfe0ea1d3bcdcafd","harness_kind":"builtin","harness_hash":"16e4963ca00b4897a7a5194778c15e6c6065d450ab8bb0e3bfe0ea1d3bcdcafd","harness_version":"0.1.0","git_revision":null,"model":{"alias":"primary","name":"some-model","hash":"16e4963ca00b4897a7a5194778c15e6c6065d450ab8bb0e3bfe0ea1d3bcdcafd","scripted":false},"sandbox":"native","proofmark_version":"0.1.0"},"status":"started","outcome":null,"verdict":"unscored","cause":null,"flags":[],"tags":[],"spend":{"calls":0,"usage":{"input":0,"output":0,"cache_read":0,"cache_write":0},"estimated_tokens":0,"known_cost":0.0,"estimated_cost":0.0,"unpriced_calls":0},"durations":{"start_ms":0,"harness_ms":0,"verify_ms":0},"started_at":null,"finished_at":null}');
INSERT INTO "trials" VALUES('a.3','a',3,'fizz','unstarted',NULL,'unscored',0,NULL,NULL,0,'0.1.0','some-model',0,0,'','{"id":"a.3","run":"a","number":3,"task":"fizz","repeat":1,"held_out":false,"continues":null,"caps":{},"provenance":{"task_hash":"16e4963ca00b4897a7a5194778c15e6c6065d450ab8bb0e3bfe0ea1d3bcdcafd","environment_hash":"16e4963ca00b4897a7a5194778c15e6c6065d450ab8bb0e3bfe0ea1d3bcdcafd","harness_kind":"builtin","harness_hash":"16e4963ca00b4897a7a5194778c15e6c6065d450ab8bb0e3bfe0ea1d3bcdcafd","harness_version":"0.1.0","git_revision":null,"model":{"alias":"primary","name":"some-model","hash":"16e4963ca00b4897a7a5194778c15e6c6065d450ab8bb0e3bfe0ea1d3bcdcafd","scripted":false},"sandbox":"native","proofmark_version":"0.1.0"},"status":"unstarted","outcome":null,"verdict":"unscored","cause":null,"flags":[],"tags":[],"spend":{"calls":0,"usage":{"input":0,"output":0,"cache_read":0,"cache_write":0},"estimated_tokens":0,"known_cost":0.0,"estimated_cost":0.0,"unpriced_calls":0},"durations":{"start_ms":0,"harness_ms":0,"verify_ms":0},"started_at":null,"finished_at":null}');
CREATE INDEX ledger_by_subject ON ledger (subject, kind, seq);
CREATE INDEX ledger_deletions ON ledger (at) WHERE kind = 'run_deleted';
CREATE INDEX runs_by_age ON runs (created_at, id);
CREATE INDEX trials_tally ON trials (run, status, verdict, cost, scripted);
CREATE INDEX events_charged ON events (at, charged) WHERE charged <> 0 AND merged = 0;
CREATE INDEX blobs_withheld ON blobs (hash) WHERE size IS NULL;
COMMIT;
