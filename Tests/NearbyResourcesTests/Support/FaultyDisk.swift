import Glibc
import NearbyPlatform

/// Fails one step of the file layer, and knows at every moment what a power cut would leave.
final class FaultyDisk: FileObserver {
  enum Fault: CaseIterable, Sendable {
    case inputOutput, noSpace
    /// The process dies; the kernel keeps everything.
    case kill
    /// Only what was flushed survives.
    case powerCut
    /// Every name survives, but unflushed contents read as zeros.
    case powerCutKeepingNames
  }

  private struct State {
    var steps = 0
    var isDead = false
    var files: [UInt64: [UInt8]] = [:]
    var folders: [UInt64: [(name: [UInt8], status: FileStatus, target: [UInt8])]] = [:]
    /// Keeps inode numbers from being reused.
    var pins: [Descriptor] = []
  }

  private let state = Locked(State())
  private let root: LocalPath
  private let fault: Fault
  private let step: Int
  private let forgetsFlushes: Bool

  init(_ root: LocalPath, _ fault: Fault, atStep step: Int, forgetsFlushes: Bool = false) throws {
    self.root = root
    self.fault = fault
    self.step = step
    self.forgetsFlushes = forgetsFlushes
    try state.withLock { try Self.remember(root, deep: true, in: &$0) }
  }

  var hasFired: Bool { state.withLock { $0.steps > step } }

  func willPerform(_ operation: FileOperation, on descriptor: Int32) throws(SystemError) {
    try state.withLock { (state) throws(SystemError) in
      defer { state.steps += 1 }
      if state.steps == step, fault != .inputOutput, fault != .noSpace { state.isDead = true }
      if state.isDead || state.steps == step { throw SystemError(fault == .noSpace ? ENOSPC : EIO, "go on") }
      guard !forgetsFlushes else { return }
      if operation == .flush { try Self.remember("/proc/self/fd/\(descriptor)", deep: false, in: &state) }
      if operation == .flushFileSystem { try Self.remember(root, deep: true, in: &state) }
    }
  }

  /// Rewrites the inbox as the crash, if this fault is one, would leave it.
  func reboot() throws {
    guard fault == .powerCut || fault == .powerCutKeepingNames else { return }
    var durable = state.withLock { $0 }
    if fault == .powerCutKeepingNames {
      var now = State()
      try Self.remember(root, deep: true, in: &now)
      durable.folders = now.folders
    }
    var tree: Tree = [:]
    func restore(_ inode: UInt64, at prefix: LocalPath) {
      for (name, status, target) in durable.folders[inode] ?? [] {
        let path = prefix.appending(name)
        switch status.kind {
        case .symlink: tree[path] = .link(String(decoding: target, as: UTF8.self))
        case .directory:
          tree[path] = .folder
          restore(status.inode, at: path)
        default:
          tree[path] = .file(durable.files[status.inode] ?? Array(repeating: 0, count: Int(status.size)))
        }
      }
    }
    restore(try Directory(at: root).status().inode, at: "")
    try Directory(at: root.parent).removeTree(root.name)
    try tree.write(to: root)
  }

  private static func remember(_ path: LocalPath, deep: Bool, in state: inout State) throws(SystemError) {
    guard let folder = try? Directory(at: path) else {
      let real = try path.resolved()
      let file = try Directory(at: real.parent).openFile(real.name)
      state.files[try file.status().inode] = try? file.contents()
      state.pins.append(file.descriptor)
      return
    }
    state.pins.append(folder.descriptor)
    var listing: [(name: [UInt8], status: FileStatus, target: [UInt8])] = []
    for name in try folder.names() {
      guard let status = try folder.status(of: name) else { continue }
      listing.append((name, status, status.kind == .symlink ? try folder.symlinkTarget(of: name) : []))
      if deep, status.kind != .symlink { try remember(path.appending(name), deep: true, in: &state) }
    }
    state.folders[try folder.status().inode] = listing
  }
}
