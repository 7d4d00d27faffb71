import NearbyPlatform
import NearbyWire

/// The content requests that have arrived on one channel, to be answered in order.
///
/// The task that reads the channel adds and trims requests, and one serving task takes them. Each request has
/// a limit, which is the offset from which the receiver no longer needs the content.
final class RequestQueue: Sendable {
  private struct State {
    var waiting: [(request: ContentRequest, limit: Int64)] = []
    /// The limit of the request that is being answered, or nil between answers.
    var limit: Int64?
    var isClosed: Bool = false
  }

  private let state = Watched<State>(State())

  var isAnswering: Bool { state.value.limit != nil }
  /// The content offset at which the current answer may end early, because of a `trim` message. It is
  /// `Int64.max` if there was none, and between answers.
  var limit: Int64 { state.value.limit ?? .max }

  func add(_ request: ContentRequest) throws(WireError) {
    try state.update { (state) throws(WireError) in
      guard state.waiting.count < ResourceLimits.pipelinedRequests else {
        throw WireError("too many requests are outstanding")
      }
      state.waiting.append((request, .max))
    }
  }

  /// Lets the answers to all requests so far omit the content at or after `offset`.
  func trim(at offset: Int64) {
    state.update { state in
      state.limit = state.limit.map { min($0, offset) }
      state.waiting = state.waiting.map { request, limit in (request, min(limit, offset)) }
    }
  }

  /// Waits for the next request and marks it as being answered. Returns nil once the queue is closed.
  func next() async throws -> ContentRequest? {
    try await state.take { (state) -> ContentRequest?? in
      guard !state.isClosed else { return .some(nil) }
      guard !state.waiting.isEmpty else { return nil }
      state.limit = state.waiting[0].limit
      return state.waiting.removeFirst().request
    }
  }

  func endAnswer() { state.update { $0.limit = nil } }

  func close() { state.update { $0.isClosed = true } }
}
