import FerryTestSupport
import Foundation
import NearbyPlatform
import NearbyPlatformStorage
import Testing

@Suite struct DatabaseTests {
  let folder: Scratch
  let warnings = Locked<[String]>([])

  init() throws { folder = try Scratch() }

  func open(_ policy: Database.DamagePolicy? = nil) throws -> Database {
    try Database(
      at: folder.localPath("a.db"), migrations: ["CREATE TABLE notes (note TEXT)"],
      ifDamaged: policy ?? .rebuild { [warnings] text in warnings.withLock { $0.append(text) } })
  }

  func fill() throws {
    try open().transaction { connection in
      for _ in 1...100 {
        try connection.execute("INSERT INTO notes VALUES (?)", String(repeating: "x", count: 500))
      }
    }
  }

  func notes(in database: Database) throws -> [String?] {
    try database.query("SELECT note FROM notes").map { $0.text(0) }
  }

  var copies: [String] { folder.list().filter { $0.hasPrefix("a.db.damaged-") && $0.hasSuffix(".db") } }

  @Test(arguments: FileDamage.allCases)
  func aDamagedFileIsSetAsideAndTheCallSucceeds(damage: FileDamage) throws {
    try fill()
    try damage.apply(to: folder["a.db"])
    let damaged = try folder.read("a.db")
    let database = try open()
    try database.execute("INSERT INTO notes VALUES ('new')")
    #expect(try notes(in: database) == ["new"])
    let copy = try #require(copies.first)
    #expect(try folder.read(copy) == damaged)
    #expect(warnings.withLock { $0.map { $0.contains("is damaged") && $0.contains(copy) } } == [true])
  }

  @Test func twoUsersOfADamagedFileEndUpSharingOneNewFile() throws {
    try fill()
    let first = try open()
    let second = try open()
    try FileDamage.laterPagesZeroed.apply(to: folder["a.db"])
    try first.execute("INSERT INTO notes VALUES ('first')")
    try second.execute("INSERT INTO notes VALUES ('second')")
    #expect(try notes(in: first) == ["first", "second"])
    #expect(try notes(in: open()) == ["first", "second"])
    #expect(warnings.withLock { $0.count } == 1)
  }

  /// SQLite before 3.51.3 can corrupt a database if a checkpoint runs beside another connection's commit.
  @Test(arguments: [false, true])
  func neitherACommitNorACheckpointRunsBesideAnother(isNew: Bool) async throws {
    if !isNew { try fill() }
    let database = try open()
    let log = try #require(FileHandle(forReadingAtPath: folder["a.db-wal"]))
    func isFree() -> Bool {
      flock(log.fileDescriptor, LOCK_EX | LOCK_NB) == 0 && flock(log.fileDescriptor, LOCK_UN) == 0
    }
    let wasFree = try database.transaction { connection in
      try connection.execute("INSERT INTO notes VALUES ('new')")
      return isFree()
    }
    #expect(!wasFree && isFree())

    let before = try folder.read("a.db")
    flock(log.fileDescriptor, LOCK_EX)
    let refusal = await #expect(throws: Database.Failure.self) {
      try await onBlockingThreads { try database.checkpoint() }
    }
    #expect(try refusal?.description.hasSuffix("database is locked") == true && folder.read("a.db") == before)
    flock(log.fileDescriptor, LOCK_UN)
    try database.checkpoint()
    #expect(try folder.read("a.db") != before && isFree())
  }

  @Test func onlyTheLatestDamagedFileIsKept() throws {
    for _ in 1...3 {
      try fill()
      try FileDamage.cutInHalf.apply(to: folder["a.db"])
      #expect(try notes(in: open()).isEmpty)
    }
    #expect(copies.count == 1 && warnings.withLock { $0.count } == 3)
  }

  @Test(arguments: FileDamage.allCases)
  func aFileThatCannotBeRebuiltIsLeftAsItIs(damage: FileDamage) throws {
    try fill()
    try Database.verify(at: folder.localPath("a.db"))
    try damage.apply(to: folder["a.db"])
    let damaged = try folder.read("a.db")
    let failure = #expect(throws: Database.Failure.self) { try notes(in: open(.fail(advice: "Do this."))) }
    #expect(failure?.description.contains("is damaged") == true)
    #expect(failure?.description.hasSuffix(". Do this.") == true)
    let finding = #expect(throws: Database.Failure.self) { try Database.verify(at: folder.localPath("a.db")) }
    #expect(finding?.isDamage == true)
    #expect(try folder.read("a.db") == damaged && copies.isEmpty)
  }

  @Test func aDatabaseWhoseFolderIsDeletedGoesOnWorking() throws {
    let database = try open()
    try FileManager.default.removeItem(atPath: folder.path)
    try database.execute("INSERT INTO notes VALUES ('new')")
    #expect(try notes(in: database) == ["new"])
  }

  @Test func aNewerFormatIsNoDamage() throws {
    try open().execute("PRAGMA user_version = 2")
    #expect(throws: Database.Failure.self) { try open() }
    #expect(copies.isEmpty)
  }

  @Test func verifyingMakesNoFile() throws {
    try Database.verify(at: folder.localPath("a.db"))
    #expect(folder.list().isEmpty)
  }
}
