"""Side effects and questions: policy, approval, sends, and evidence of what came of them."""
