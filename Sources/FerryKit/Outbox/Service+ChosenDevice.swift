import FerryHome
import NearbyPlatform

extension Service {
  /// Resolves the outbox's `--to` query, and passes each result to `onResult`. The search restarts whenever
  /// the known devices change. Returns once a device is found, but follows a group until the task is
  /// cancelled.
  func follow(_ query: PeerQuery, _ onResult: @escaping @Sendable (Addressees.Chosen) -> Void) async {
    @Sendable func wait(because reason: String) {
      onResult(.unresolved(reason))
      report(.warning("the outbox waits: \(reason)"))
    }
    let store: Store = home.store
    while !Task.isCancelled {
      let known: [Device] = store.devices
      if let group = known.group(named: query.description) {
        onResult(.group(group.name))
        try? await store.known.wait { $0 != known }
        continue
      }
      let search: @Sendable () async throws -> Destination? = {
        do {
          return try await alongside {
            try await Task.sleep(for: KitLimits.longestRetry)
            let suggestion: String = known.suggestion(for: query.description)
            wait(
              because:
                "no device called \"\(query)\" was found.\(suggestion) `ferry peers` lists the nearby ones.")
          } do: {
            try await self.resolver.resolve(query, timeout: nil)
          }
        } catch  where !Task.isCancelled {
          wait(because: FerryError(error).message)
          try await untilCancelled()
        }
      }
      let found: Destination? = try? await race(search) {
        try await store.known.wait { $0 != known }
        return nil
      }
      if let found {
        onResult(.destination(found))
        return
      }
    }
  }
}
