//! Functions that only get a statement through DataFusion's planner. The analyzer takes them out,
//! or leaves a tag where the optimizer is not to look.

use std::sync::Arc;

use arrow::datatypes::DataType;
use datafusion::common::{Result, internal_err};
use datafusion::logical_expr::binary::type_union_resolution;
use datafusion::logical_expr::{
    ColumnarValue, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, Volatility,
};

/// Its argument, under another name. DataFusion names a cast after what is cast, and so takes
/// `x` and `CAST(x AS DATE)` for one column.
#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Tag(String, Signature);

/// A function whose arguments need converting first, which its own signature would refuse.
#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Deferred(pub Arc<ScalarUDF>, pub Signature);

impl Tag {
    /// What the name of each starts with.
    pub const PREFIX: &str = "as ";

    /// This one stands for a minus sign, which the planner allows only on its own numbers.
    pub const NEGATIVE: &str = "as negative";

    pub fn function(name: &str) -> ScalarUDF {
        Self(name.into(), Signature::any(1, Volatility::Immutable)).into()
    }
}

impl Deferred {
    pub fn wrap(function: &Arc<ScalarUDF>) -> Arc<ScalarUDF> {
        match function.name() {
            "abs" | "coalesce" | "greatest" | "least" | "nullif" | "nvl" => Arc::new(
                Self(function.clone(), Signature::variadic_any(Volatility::Immutable)).into(),
            ),
            _ => function.clone(),
        }
    }
}

impl ScalarUDFImpl for Tag {
    fn name(&self) -> &str {
        &self.0
    }

    fn signature(&self) -> &Signature {
        &self.1
    }

    fn return_type(&self, arguments: &[DataType]) -> Result<DataType> {
        Ok(arguments[0].clone())
    }

    fn invoke_with_args(&self, mut call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        Ok(call.args.swap_remove(0))
    }
}

impl ScalarUDFImpl for Deferred {
    fn name(&self) -> &str {
        self.0.name()
    }

    fn signature(&self) -> &Signature {
        &self.1
    }

    fn return_type(&self, arguments: &[DataType]) -> Result<DataType> {
        let bytes = arguments.iter().find(|each| each.is_binary()).cloned();
        Ok(bytes
            .or_else(|| type_union_resolution(arguments))
            .unwrap_or_else(|| arguments[0].clone()))
    }

    fn invoke_with_args(&self, _: ScalarFunctionArgs) -> Result<ColumnarValue> {
        internal_err!("{} cannot be used here", self.name())
    }
}
