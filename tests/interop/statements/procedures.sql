CREATE TABLE t (id INT, dt STRING) USING iceberg PARTITIONED BY (dt)
INSERT INTO t VALUES (1, 'a')
ALTER TABLE t CREATE TAG one
INSERT INTO t VALUES (2, 'a')
INSERT INTO t VALUES (3, 'a'), (4, 'b')
CALL system.rewrite_manifests('db.t')
CALL system.rewrite_data_files('db.t')
CALL system.rewrite_data_files(table => 'db.t', options => map('min-input-files', '2'), where => 'dt = "b"')
ALTER TABLE t CREATE TAG three
CALL system.set_current_snapshot(table => 'db.t', ref => 'one')
SELECT * FROM t
CALL system.set_current_snapshot(ref => 'three', table => 'db.t')
ALTER TABLE t DROP TAG one
ALTER TABLE t DROP TAG three
DELETE FROM t WHERE dt = 'b'
CALL system.expire_snapshots('db.t')
CALL system.expire_snapshots('db.t', TIMESTAMP '2999-01-01 00:00:00', 4)
CALL system.remove_orphan_files(table => 'db.t', dry_run => true)
! CALL system.expire_snapshots('db.t', TIMESTAMP '2999-01-01 00:00:00', 0)
! CALL system.expire_snapshots('db.t', retain_last => 1)
! CALL system.expire_snapshots(table => 'db.t', keep => 1)
! CALL system.expire_snapshots('db.missing')
! CALL system.rollback_to_snapshot('db.t', 1)
! CALL system.rollback_to_snapshot('db.t')
! CALL system.rollback_to_timestamp('db.t', TIMESTAMP '2000-01-01 00:00:00')
! CALL system.set_current_snapshot('db.t')
! CALL system.remove_orphan_files('db.t', TIMESTAMP '2999-01-01 00:00:00')
