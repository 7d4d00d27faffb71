import Glibc
import NearbyPlatform

/// Another program, which reaches into the inbox just before one step of the file layer.
final class Meddler: FileObserver {
  enum Deed: CaseIterable, Sendable {
    case deleteFiles, truncateFiles, replaceFiles, renameFolders, deleteStaging, renameInbox
  }

  private let inbox: LocalPath
  private let deed: Deed
  private let step: Int
  private let stopsAtFlush: Bool
  private let state = Locked((steps: 0, hasFired: false, isOver: false))

  /// What is changed inside a folder after its inspection is as if changed after its arrival, so by default
  /// the steps end with the flush that precedes that.
  init(_ inbox: LocalPath, _ deed: Deed, atStep step: Int, stopsAtFlush: Bool = true) {
    self.inbox = inbox
    self.deed = deed
    self.step = step
    self.stopsAtFlush = stopsAtFlush
  }

  var hasFired: Bool { state.withLock { $0.hasFired } }

  func willPerform(_ operation: FileOperation, on descriptor: Int32) {
    state.withLock { state in
      guard !state.isOver else { return }
      if state.steps == step {
        state.hasFired = true
        try? Self.perform(deed, in: inbox)
      }
      state.steps += 1
      state.isOver = stopsAtFlush && (operation == .flush || operation == .flushFileSystem)
    }
  }

  static func perform(_ deed: Deed, in inbox: LocalPath) throws {
    let staging = inbox.appending(".ferry")
    if deed == .deleteStaging { return try Directory(at: inbox).removeTree(staging.name) }
    if deed == .renameInbox {
      // The user's own files go back, so that the same inbox is expected afterwards.
      let parent = try Directory(at: inbox.parent)
      let aside = Array("aside".utf8)
      let files = try Tree(reading: inbox)
      try parent.rename(inbox.name, to: aside, in: parent)
      return try files.write(to: inbox)
    }
    for (path, item) in try Tree(reading: staging).items.sorted(by: {
      $0.key.bytes.count > $1.key.bytes.count
    })
    where path.components.count > 1 {
      let folder = try Directory(at: staging.appending(path.bytes).parent)
      switch (deed, item) {
      case (.deleteFiles, .file): try folder.remove(path.name)
      case (.truncateFiles, .file(let bytes)):
        try folder.openFile(path.name, forWriting: true).resize(to: Int64(bytes.count / 2))
      case (.replaceFiles, .file(let bytes)):
        try folder.remove(path.name)
        let file = try folder.createFile(path.name)
        try bytes.map { ~$0 }.withUnsafeBytes { try file.write($0, at: 0) }
        // Within one tick of the kernel's clock, it could pass for the source, which the test has just made.
        try file.setModified(FileTime(seconds: FileTime.now.seconds + 60, nanoseconds: 1))
      case (.renameFolders, .folder):
        try folder.rename(
          path.name, to: Array("moved-\(UInt64.random(in: 0 ... .max))".utf8),
          in: try Directory(at: inbox.parent))
      default: break
      }
    }
  }
}

/// Counts the steps of the file layer, and fails those of one kind.
final class StepCounter: FileObserver {
  private let counts = Locked<[FileOperation: Int]>([:])
  private let failing: FileOperation?

  init(failing: FileOperation? = nil) { self.failing = failing }

  subscript(operation: FileOperation) -> Int { counts.withLock { $0[operation] ?? 0 } }

  func willPerform(_ operation: FileOperation, on descriptor: Int32) throws(SystemError) {
    counts.withLock { $0[operation, default: 0] += 1 }
    if operation == failing { throw SystemError(EIO, "go on") }
  }
}
