import NearbyPlatform
import NearbyWire

/// The requests that have come on one channel, which are answered in order, and how far each is still wanted.
final class RequestQueue: Sendable {
  private struct State {
    var waiting: [(request: ContentRequest, limit: Int64)] = []
    /// That of the request being answered. Nil between answers.
    var limit: Int64?
    var isClosed: Bool = false
  }

  private let state = Watched<State>(State())

  var isAnswering: Bool { state.value.limit != nil }
  /// The offset at which the present answer may end.
  var limit: Int64 { state.value.limit ?? .max }

  func add(_ request: ContentRequest) throws(WireError) {
    try state.update { (state) throws(WireError) in
      guard state.waiting.count < ResourceLimits.pipelinedRequests else {
        throw WireError("too many requests are outstanding")
      }
      state.waiting.append((request, .max))
    }
  }

  func trim(at offset: Int64) {
    state.update { state in
      state.limit = state.limit.map { min($0, offset) }
      state.waiting = state.waiting.map { ($0.request, min($0.limit, offset)) }
    }
  }

  /// Begins the next answer. Nil once the queue is closed.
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
