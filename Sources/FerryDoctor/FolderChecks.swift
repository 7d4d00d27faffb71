import FerryHome
import NearbyPlatform
import NearbyPlatformStorage

/// Checks for `Doctor` that the inbox, the outbox and Sent are writable, that the inbox has free space, and
/// that the outbox can be watched. The checks change nothing, and they block.
struct FolderChecks {
  /// The number of free bytes below which the user is warned, because an ordinary video might not fit.
  private static let littleSpace: Int64 = 500_000_000

  let settings: Settings

  var findings: [Finding] {
    [access(.inbox, settings.inbox), access(.outbox, settings.outbox), access(.sent, settings.sent)]
      + [space, watching].compactMap { $0 }
  }

  private func access(_ check: Finding.Check, _ path: LocalPath) -> Finding {
    if let gone = AnchoredFolder(path, notes: settings.state).absence {
      return .problem(
        check, "the disk that holds \(path) is gone",
        remedy: "Mount it at \(gone.mountPoint). If it has left for good, delete \(gone.note).")
    }
    do {
      let folder: Directory = try Self.nearestFolder(to: path)
      try folder.checkWritable()
      return .ok(check, "\(path) \(folder.path == path ? "is writable" : "will be made when it is needed")")
    } catch {
      return .problem(
        check, "\(path) is not writable (\(error))",
        remedy: "Correct its owner or permissions, or choose another folder with --\(check) "
          + "or \"\(check)\" in \(settings.configFile).")
    }
  }

  private var space: Finding? {
    guard AnchoredFolder(settings.inbox, notes: settings.state).absence == nil,
      let free = try? Self.nearestFolder(to: settings.inbox).freeSpace()
    else { return nil }
    let summary: String = "\(formattedSize(free)) free for the inbox"
    if let kept = settings.keepFree, free <= kept {
      return .problem(
        .space, "\(summary), and keep-free is \(formattedSize(kept)), so every transfer waits",
        remedy: "Free some space, or lower \"keep-free\" in \(settings.configFile) and run `ferry reload`.")
    }
    guard free < Self.littleSpace else { return .ok(.space, summary) }
    let remedy: String =
      "Free some space, or choose an inbox on another disk. Transfers that do not fit wait."
    return free == 0
      ? .problem(.space, summary, remedy: remedy) : .note(.space, "only " + summary, remedy: remedy)
  }

  private var watching: Finding? {
    guard let folder = try? Self.nearestFolder(to: settings.outbox) else { return nil }
    do {
      try FolderWatch().add(folder.path)
    } catch {
      let limit: String = "fs.inotify.max_user_\(error.isOutOfSpace ? "watches" : "instances")"
      return .problem(
        .inotify, "the limit \(limit) is reached, so files dropped in the outbox are noticed late",
        remedy: "Close programs that watch many files, or raise it: `sudo sysctl \(limit)=N`.")
    }
    guard folder.isRemote else { return .ok(.inotify, "the outbox can be watched") }
    return .note(
      .inotify, "the outbox is on a network or FUSE file system, which may not report changes",
      remedy: "Keep the outbox on a local disk for files to leave at once.")
  }

  /// Opens the folder at `path` or, if that does not exist, its nearest existing ancestor.
  private static func nearestFolder(to path: LocalPath) throws(SystemError) -> Directory {
    do {
      return try Directory(at: path)
    } catch {
      guard error.isAbsent, path.parent != path else { throw error }
      return try nearestFolder(to: path.parent)
    }
  }
}
