import NearbyPlatform

/// Runs `Medium.listen` for each of a node's media while the node listens and is not suspended.
///
/// `NodeCore` calls it under the loop's lock.
final class MediumListeners {
  private unowned let core: NodeCore
  private var tasks: [Task<Void, Never>] = []

  init(core: NodeCore) { self.core = core }

  /// Starts a listening task for each medium, unless the tasks are running already.
  func start() {
    guard tasks.isEmpty else { return }
    tasks = core.configuration.media.map { medium in
      Task { [core] in await Self.listen(on: medium, for: core) }
    }
  }

  /// Cancels the listening tasks and returns them, so that a stopping node can wait until the media have
  /// cleaned up.
  @discardableResult
  func stop() -> [Task<Void, Never>] {
    for task in tasks { task.cancel() }
    return exchange(&tasks, with: [])
  }

  private static func listen(on medium: any Medium, for core: NodeCore) async {
    do {
      try await medium.listen { descriptor, place in
        core.loop.locked {
          guard !core.isSuspended, !core.isClosed else { return }
          core.pending.adopt(ConnectedStream(descriptor, to: Address(medium: medium.name, place: place)))
        }
      }
    } catch {
      if !Task.isCancelled { core.configuration.onMediumFailure(medium, error) }
    }
  }
}
