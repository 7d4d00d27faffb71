import NearbyPlatform

/// Keeps the disk writing while the small files of a long tree still arrive, so that the commit's flush has
/// little left to wait for. `Assembly` tells it of each batch of files, and nothing waits for it.
///
/// It is to many small files what `FileWriter.startWriteBack` is to a large one. Starting the write-back of
/// each small file by itself would cost more than it saves.
final class EarlyWriteBack: Sendable {
  private struct State {
    /// The files that were created since the last write-back began, and their total size.
    var count: Int = 0
    var bytes: Int64 = 0
    var isRunning: Bool = false
  }

  private let folder: Directory
  private let state = Locked(State())

  init(near folder: Directory) { self.folder = folder }

  /// Counts new files. Starts a write-back if enough are unwritten and none is running.
  func note(files count: Int, bytes: Int) {
    let due: State? = state.withLock { state in
      state.count += count
      state.bytes += Int64(bytes)
      guard state.count >= EngineLimits.writeBackFiles, !state.isRunning else { return nil }
      return exchange(&state, with: State(isRunning: true))
    }
    guard let due else { return }
    Task {
      await onBlockingThreads { Flusher(near: self.folder, count: due.count, bytes: due.bytes).writeAhead() }
      state.withLock { $0.isRunning = false }
    }
  }
}
