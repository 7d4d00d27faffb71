import FerryHome

extension ExitStatus {
  /// Runs `work` for all items concurrently, and combines their statuses, ignoring nil. The result is
  /// `partial` if only some work succeeded. If all work failed, it is the common status, or `failed` if the
  /// statuses differ.
  package static func combining<Item: Sendable>(
    _ items: [Item], _ work: @escaping @Sendable (Item) async throws -> ExitStatus?
  ) async throws -> ExitStatus {
    let statuses: Set<ExitStatus> = await withTaskGroup(of: ExitStatus?.self) { group in
      for item in items {
        group.addTask {
          do {
            return try await work(item)
          } catch {
            return FerryError(error).status
          }
        }
      }
      return await group.reduce(into: []) { statuses, status in
        if let status { statuses.insert(status) }
      }
    }
    if statuses.isSubset(of: [.done]) { return .done }
    try Task.checkCancellation()
    if !statuses.isDisjoint(with: [.done, .partial]) { return .partial }
    return statuses.count == 1 ? statuses.first ?? .failed : .failed
  }
}
