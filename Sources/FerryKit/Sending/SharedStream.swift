import FoundationEssentials
import NearbyPlatform

/// Shares a stream that can be read only once among several readers, at the pace of the slowest reader.
///
/// `DirectSend` uses a shared stream to send a pipe to several devices. The next piece is read only after
/// every reader has taken the current piece, so a reader that stops early must call `leave`.
final class SharedStream: Sendable {
  struct Reader: AsyncSequence, AsyncIteratorProtocol, Sendable {
    fileprivate let stream: SharedStream
    fileprivate let number: Int

    /// Whether this reader has taken a piece, and so can no longer start from the beginning.
    var hasBegun: Bool { stream.state.value.begun.contains(number) }

    func makeAsyncIterator() -> Reader { self }
    func next() async throws -> Data? { try await stream.next(for: number) }

    /// Removes this reader, so that the remaining readers no longer wait for it.
    func leave() {
      stream.state.update { state in
        state.readers.remove(number)
        state.pending.remove(number)
      }
    }
  }

  private struct State {
    var readers: Set<Int>
    var begun: Set<Int> = []
    var piece: Result<Data?, any Error> = .success(nil)
    /// The readers that have not taken `piece` yet.
    var pending: Set<Int> = []
    var isReading: Bool = false
  }

  /// What a reader does next: take the current piece, or read a new piece for all readers.
  private enum Step {
    case take(Result<Data?, any Error>)
    case read
  }

  private let read: @Sendable () async throws -> Data?
  private let state: Watched<State>

  /// Creates a stream for a fixed number of readers. `read` returns nil at the end, and must consume nothing
  /// when it is cancelled.
  init(readers: Int, read: @escaping @Sendable () async throws -> Data?) {
    self.read = read
    state = Watched(State(readers: Set(0..<readers)))
  }

  func reader(_ number: Int) -> Reader { Reader(stream: self, number: number) }

  private func next(for reader: Int) async throws -> Data? {
    while true {
      let step: Step = try await state.take { state in
        if state.pending.remove(reader) != nil {
          state.begun.insert(reader)
          return .take(state.piece)
        }
        guard state.pending.isEmpty, !state.isReading else { return nil }
        state.isReading = true
        return .read
      }
      if case .take(let piece) = step { return try piece.get() }
      let piece: Result<Data?, any Error>
      do {
        piece = .success(try await read())
      } catch is CancellationError {
        state.update { $0.isReading = false }
        throw CancellationError()
      } catch {
        piece = .failure(error)
      }
      state.update {
        $0.piece = piece
        $0.pending = $0.readers
        $0.isReading = false
      }
    }
  }
}
