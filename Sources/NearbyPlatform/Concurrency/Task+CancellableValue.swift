extension Task where Failure == any Error {
  /// The task's value. Unlike with `value`, cancelling the awaiting task also cancels this task.
  package var cancellableValue: Success {
    get async throws {
      try await withTaskCancellationHandler {
        try await value
      } onCancel: {
        cancel()
      }
    }
  }
}
