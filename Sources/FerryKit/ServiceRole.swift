import FerryHome

/// One lasting job of a service: receiving, watching the outbox, a gateway.
///
/// Set-up that can fail belongs in the initializer, so that `ready` is reported only once it is true.
package protocol ServiceRole: Sendable {
  /// Works until cancelled. Returning or throwing ends the whole service.
  func run() async throws
  /// Adds what this role serves to `ready` and to `ferry status`.
  func describe(in status: inout ServiceStatus)
}

/// A role that holds items which are not yet transfers.
package protocol Backlog: ServiceRole {
  var items: [BacklogItem] { get async }
  /// Tries a held item again.
  func retry(_ id: String) async
  /// Holds a waiting item.
  func cancel(_ id: String) async
}
